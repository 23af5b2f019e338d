"""What the Torch and Flax layers share: reading a call's arguments, and which weights an optimiser sees."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, did_you_mean
from eqc.ir.program import Program
from eqc.portable.arrays import Array, namespace
from eqc.samples.encode import SAMPLES, Sample
from eqc.samples.weights import Weights, checked_weights, frozen_entries

_FROZEN = "_frozen_"


def given_inputs(
    program: Program, positional: Sequence[Any], named: Mapping[str, Any]
) -> Sequence[Sample] | dict[str, Any]:
    """A list of samples, or a dict that is a batch or has whole arrays. Keywords replace a dict's entries."""
    names = list(program.inputs)
    for name in named.keys() - names:
        raise EqcError(f"there is no input '{name}'", help=did_you_mean(name, names) or _usage(names))
    if len(positional) == 1:
        (only,) = positional
        if isinstance(only, list | tuple) and only and isinstance(only[0], Mapping) and not named:
            return only
        if isinstance(only, Mapping) and not _is_graph(program, only):
            # Targets and the like may travel in the same dict.
            kept = {key: only[key] for key in only if key in names or (SAMPLES in only and key[0] == "_")}
            return {**only, **named} if names and not kept else {**kept, **named}
    if len(positional) > len(names):
        raise EqcError(f"'{program.name}' has {len(names)} inputs, not {len(positional)}", help=_usage(names))
    for name in named.keys() & names[: len(positional)]:
        raise EqcError(f"the input '{name}' is given twice", help=_usage(names))
    return {**dict(zip(names, positional, strict=False)), **named}


def _is_graph(program: Program, given: Mapping[str, Any]) -> bool:
    return "nodes" in given and "nodes" not in program.inputs and bool(program.graphs)


def _usage(names: Sequence[str]) -> str:
    return f"call it as layer({', '.join(names)}), or with a batch or a list of samples"


def checked_output(program: Program, output: str | None) -> str | None:
    if output is not None and output not in program.outputs:
        help = did_you_mean(str(output), program.outputs) or f"choose from {', '.join(program.outputs)}"
        raise EqcError(f"there is no output '{output}'", help=help)
    return output


class StoredWeights:
    """How a layer stores a model's weights: as parameters, which an optimiser sees, and as constants.

    Weight decay would move a frozen entry whatever its gradient, so no parameter has one. Of a table that is
    partly frozen, the parameter lists the free entries. Target scaling is constant too.
    """

    def __init__(self, program: Program, keys: Collection[str], is_taken: Callable[[str], bool]) -> None:
        """`is_taken` says which attribute names the layer needs for itself."""
        frozen = frozen_entries(program)
        self.program = program
        self.free = {
            name: np.flatnonzero(~mask) for name, mask in frozen.items() if 0 < mask.sum() < mask.size
        }
        self.parameters: dict[str, str] = {}
        """By the name of a table, that of its attribute."""
        self.constants: dict[str, str] = {}
        for key in keys:
            attribute = key.replace(".", ":")
            while is_taken(attribute) or (attribute != key and attribute in keys):
                attribute += "_"
            is_trained = key in frozen and not frozen[key].all()
            (self.parameters if is_trained else self.constants)[key] = attribute
            if key in self.free:
                self.constants[key] = _FROZEN + key
        self.attributes = (*self.parameters.values(), *self.constants.values())

    def split(self, params: Weights) -> tuple[dict[str, Array], dict[str, Array]]:
        """The parameters and the constants, by attribute."""
        params = checked_weights(self.program, params)
        parameters = {
            attribute: params[name].ravel()[self.free[name]] if name in self.free else params[name]
            for name, attribute in self.parameters.items()
        }
        return parameters, {attribute: params[name] for name, attribute in self.constants.items()}

    def joined(self, stored: Mapping[str, Array]) -> dict[str, Array]:
        """The weights as `apply` takes them, from the arrays of all `attributes`."""
        weights = {name: stored[own] for name, own in (self.constants | self.parameters).items()}
        for name, free in self.free.items():
            table = stored[self.constants[name]]
            sources = np.arange(table.size)
            sources[free] = table.size + np.arange(len(free))
            entries = namespace(table, weights[name]).concatenate([table.ravel(), weights[name]])
            weights[name] = entries[sources].reshape(table.shape)
        return weights
