"""Target scaling, fitted on the training part and never at the cost of a symmetry."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from eqc.diagnostics import Diagnostic
from eqc.ir.claims import Flow, Generator, Permutations, SetMap, ValueMap, Wreath
from eqc.ir.evaluate import evaluate
from eqc.ir.expressions import Name
from eqc.ir.nodes import walk
from eqc.ir.program import Program
from eqc.ir.samples import Batch
from eqc.ir.scope import Scope
from eqc.ir.tensor import Array, Tensor
from eqc.ir.weights import SCALE, SHIFT

# Targets inside -1 to 1, as expectation values and probabilities are, need no scaling if they span this.
_NARROWEST_UNSCALED = 0.1


def fit_scaling(
    program: Program, method: str, labels: Mapping[str, Array], sample: Batch
) -> dict[str, Array]:
    """The reserved entries for the outputs with these training labels. `sample` is any encoded one."""
    maps = _output_maps(program)
    mixed = {name for move in maps for name in _outputs_in(move)}
    groups = [[name] for name in labels if name not in mixed]
    # Outputs that a symmetry turns into each other share one scale, and only if it does so linearly.
    if mixed & labels.keys() and all(_is_linear(program, move, sample) for move in maps):
        groups.append(sorted(mixed))
    entries: dict[str, Array] = {}
    for group in groups:
        values = np.concatenate([labels[name] for name in group if name in labels])
        if method == "none" or (method == "auto" and _fits_as_it_is(values)):
            continue
        if any(program.outputs[name].quantity == "position" for name in group):
            continue  # a scaled position would not follow a translation
        moves = group[0] in mixed or _is_moved(program, group[0])
        scale, shift = _fit(values, method, centre=not moves)
        entries |= {SCALE + name: np.array(scale) for name in group}
        entries |= {} if moves else {SHIFT + group[0]: np.array(shift)}
    return entries


def unscaled_uses(program: Program, scaling: Mapping[str, Array]) -> Iterator[Diagnostic]:
    """Warnings for outputs that are computed from a scaled one, and so are not in the data's units."""
    scaled = [output for name, output in program.outputs.items() if SCALE + name in scaling]
    for user in program.outputs.values():
        for used in scaled:
            if user is not used and any(node == used.value for node in walk(user.value)):
                yield Diagnostic(
                    f"'{user.name}' uses '{used.name}' as the model gives it, before target scaling",
                    user.span,
                    help="to keep both in the data's units, set train.scaling to none",
                    severity="warning",
                )


def _fits_as_it_is(values: Array) -> bool:
    return bool(np.abs(values).max() <= 1 and np.ptp(values) >= _NARROWEST_UNSCALED)


def _fit(values: Array, method: str, centre: bool) -> tuple[float, float]:
    middle = values.mean() if method == "standard" else (values.min() + values.max()) / 2
    offsets = values - (middle if centre else 0.0)
    scale = np.sqrt(np.mean(offsets**2)) if method == "standard" else np.abs(offsets).max()
    # The mean of a constant column is off by its rounding.
    return (scale if scale > 1e-12 * abs(middle) else 1.0), middle


def _is_moved(program: Program, name: str) -> bool:
    output = program.outputs[name]
    permutes = any(
        isinstance(node, Permutations | Wreath | SetMap) for node in walk(*program.symmetries.values())
    )
    return output.quantity != "real" or (bool(output.dims) and permutes)


def _output_maps(program: Program) -> Sequence[ValueMap]:
    actions = [node for node in walk(*program.symmetries.values()) if isinstance(node, Generator | Flow)]
    return [move for action in actions for move in action.outputs]


def _outputs_in(move: ValueMap) -> set[str]:
    return {move.name} | {n.name for n in walk(move.value) if isinstance(n, Name) and n.role == "output"}


def _is_linear(program: Program, move: ValueMap, sample: Batch) -> bool:
    rng, scope = np.random.default_rng(0), Scope(program, {}, sample)
    shapes = {
        name: [*map(scope.padded_size, program.outputs[name].value.type.dims)] for name in _outputs_in(move)
    }
    values = {name: rng.uniform(0.1, 1, shape) for name, shape in shapes.items()}

    def moved(factor: float) -> Array:
        outputs = {name: Tensor(np.asarray(factor * value)) for name, value in values.items()}
        return evaluate(move.value, Scope(program, {}, sample, outputs=outputs)).data / factor

    return bool(np.allclose(moved(1.0), moved(3.0), rtol=1e-12, atol=1e-12))
