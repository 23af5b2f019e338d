"""Target scaling, fitted on the training part.

It never costs a symmetry, a sum over atoms stays one, and relations between outputs still hold.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Tensor
from eqc.ir.claims import Flow, Generator, Permutations, SetMap, ValueMap, Wreath
from eqc.ir.expressions import Measure, Name
from eqc.ir.nodes import walk
from eqc.ir.program import Program, reachable
from eqc.ir.sets import GraphSet
from eqc.ir.uses import used_outputs, with_named_uses
from eqc.portable.arrays import Array
from eqc.portable.scaling import DERIVED, SCALE, SHIFT
from eqc.samples.encode import Batch, select
from eqc.samples.scaling import Offset, in_data_units, offsets_among
from eqc.train.extensive import Part, parts_of, summed_graphs
from eqc.train.offsets import chosen_offset, fit_offsets

Entries = dict[str, Array]

# Targets inside -1 to 1, as expectation values and probabilities are, need no scaling if they span this.
_NARROWEST_UNSCALED = 0.1
# What least squares leaves of labels that it fits exactly, as a share of their size.
_ROUNDING = 1e-11


def fit_scaling(
    program: Program, method: str, labels: Mapping[str, Array], counted: Mapping[str, Array], batch: Batch
) -> Entries:
    """The reserved entries, given the training samples, their labels, and which of those are not padding."""
    if method == "none":
        return {}
    outputs, entries = _Outputs(program), Entries()
    for group in outputs.groups(labels, select(batch, 0)):
        name = group[0]
        values = np.concatenate([labels[k][counted[k]] for k in group if k in labels])
        if not values.size or (method == "auto" and _fits_as_it_is(values)):
            continue
        if any(program.outputs[k].quantity == "position" for k in group):
            continue  # a scaled position would not follow a translation
        if any(outputs.follows(k, {*labels, *outputs.scaled(entries)} - {*group}) for k in group):
            continue
        added: Entries = {}
        if offsets := outputs.offsets(name, batch):
            added |= fit_offsets(program, offsets, labels[name], batch, shifted=outputs.has_bias(name))
            rest = without_offsets(program, added, name, labels[name], batch)[counted[name]]
            scale = _fit(rest, method, centre=False)[0]
            scale = scale if scale > _ROUNDING * np.abs(values).max() else 1.0
        else:
            centre = outputs.takes_additions(name) and not outputs.is_sum(name)
            scale, shift = _fit(values, method, centre)
            added |= {SHIFT + name: np.array(shift)} if centre else {}
        entries |= {SCALE + k: np.array(scale) for k in group} | added
        entries |= outputs.handed_down(name, np.array(scale), added)
    return entries | {DERIVED + name: np.array(1.0) for name in outputs.derived(entries)}


def without_offsets(program: Program, scaling: Entries, name: str, labels: Array, batch: Batch) -> Array:
    """What is left of an output's labels for the model to explain."""
    return labels - in_data_units(program, scaling, batch, {name: np.zeros(labels.shape)})[name]


class _Outputs:
    """What the spec says of its outputs: how symmetries move them, and which are made of others."""

    def __init__(self, program: Program) -> None:
        self._program, self._named = program, with_named_uses(program)
        self._uses = {
            k: used_outputs(self._named.defines, out.value) for k, out in self._named.outputs.items()
        }
        self._maps = _output_maps(program)
        self._mixed = {name for move in self._maps for name in _outputs_in(move)}

    def groups(self, labels: Mapping[str, Array], sample: Batch) -> list[list[str]]:
        """The outputs that share a scale, after any that they use."""
        order = [*(name for name in labels if name not in self._uses), *self._uses]
        groups = [[name] for name in order if name in labels and name not in self._mixed]
        # Outputs that a symmetry turns into each other share one scale, and only if it does so linearly.
        if self._mixed & labels.keys() and all(_is_linear(self._program, m, sample) for m in self._maps):
            groups.insert(0, sorted(self._mixed))
        return groups

    def scaled(self, entries: Entries) -> set[str]:
        return {name for name in self._program.outputs if SCALE + name in entries}

    def follows(self, name: str, settled: set[str]) -> bool:
        """Whether the output is computed from ones whose units are settled, and so has its own from them."""
        used = [k for k in self._uses.get(name, ()) if k in settled or self.follows(k, settled)]
        if not used:
            return False
        has_more = any(
            isinstance(node, Measure) or (isinstance(node, Name) and node.role == "param")
            for node in reachable(self._named.defines, self._named.outputs[name].value)
        )
        # A second readout that merely shares a term with the first is a model of its own.
        terms = [part.output for part in self._parts(name)[0]]
        return not has_more or any(k in terms or self._mentions(name, k) for k in used)

    def _mentions(self, name: str, used: str) -> bool:
        value = self._program.outputs[used].value
        return any(
            node is value or (isinstance(node, Name) and node.span and node.span.text == used)
            for node in reachable(self._program.defines, self._program.outputs[name].value)
        )

    def derived(self, entries: Entries) -> list[str]:
        scaled, found = self.scaled(entries), list[str]()
        for name, used in self._uses.items():
            if name not in scaled and not {*scaled, *found}.isdisjoint(used):
                found.append(name)
        return found

    def is_sum(self, name: str) -> bool:
        return any(summed_graphs(self._program, self._program.outputs[name].value))

    def has_bias(self, name: str) -> bool:
        """Whether a sum over a graph has another term beside it."""
        return self.is_sum(name) and not all(summed_graphs(self._program, self._program.outputs[name].value))

    def offsets(self, name: str, batch: Batch) -> list[Offset]:
        """One for each graph that the output sums over, or for the graph whose nodes index it."""
        output = self._program.outputs[name]
        graphs = dict.fromkeys(filter(None, summed_graphs(self._program, output.value)))
        if output.dims and isinstance(first := output.dims[0], GraphSet) and first.part == "nodes":
            graphs = {first.graph: None}
        chosen = (chosen_offset(self._program, name, graph, batch) for graph in graphs)
        return [offset for offset in chosen if offset] if self.takes_additions(name) else []

    def takes_additions(self, name: str) -> bool:
        """Whether a shift or offsets would keep its symmetries, and have a place in its parts."""
        if name in self._mixed or _is_moved(self._program, name):
            return False
        parts, is_whole = self._parts(name)
        return not is_whole or any(self._carries(name, part) for part in parts)

    def _parts(self, name: str) -> tuple[list[Part], bool]:
        """The outputs that are terms of this one, and whether it has no other terms."""
        terms = parts_of(self._named, self._named.outputs[name].value) if name in self._uses else [None]
        pinned = self._mixed | {k for k, out in self._program.outputs.items() if out.quantity == "position"}
        parts = [part for part in terms if part and part.output not in pinned]
        is_whole = len(parts) == len(terms)
        return [part for part in parts if is_whole or part.how != "itself"], is_whole

    def _carries(self, total: str, part: Part) -> bool:
        if part.how == "sum":
            fits = isinstance(part.items, GraphSet) and part.items.part == "nodes"
        else:
            fits = self.is_sum(total) == (part.how == "itself" and self.is_sum(part.output))
        return fits and self.takes_additions(part.output)

    def handed_down(self, name: str, scale: Array, added: Entries) -> Entries:
        """Entries for the parts of an output, so that they add up to it. One part takes each addition."""
        parts, entries, left = self._parts(name)[0], Entries(), dict(added)
        for output, part in {part.output: part for part in parts}.items():
            coefficient, own = sum(p.coefficient for p in parts if p.output == output), Entries()
            if coefficient and self._carries(name, part):
                for offset in offsets_among(self._program, left):
                    if part.items in (None, GraphSet(offset.graph, "nodes")):
                        own[offset._replace(output=output).key] = left.pop(offset.key) / coefficient
                if SHIFT + name in left and part.how != "sum":
                    own[SHIFT + output] = left.pop(SHIFT + name) / coefficient
            entries |= {SCALE + output: scale} | own | self.handed_down(output, scale, own)
        return entries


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
    # Offsets follow the nodes wherever they go.
    by_node = bool(output.dims) and isinstance(first := output.dims[0], GraphSet) and first.part == "nodes"
    return output.quantity != "real" or (bool(output.dims[by_node:]) and permutes)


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
