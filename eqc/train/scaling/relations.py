"""What a spec says of its outputs: how symmetries move them, and which are computed from others."""

from collections.abc import Collection

import numpy as np

from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Tensor
from eqc.ir.claims import ValueMap
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.program import Program
from eqc.ir.sets import GraphSet, Set
from eqc.ir.uses import used_outputs, with_named_uses
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.train.scaling.terms import Summand, output_summands, summed_graphs


class OutputRelations:
    def __init__(self, program: Program) -> None:
        self.program, self._named = program, with_named_uses(program)
        self._dependencies = DependencyAnalysis(self._named.defines)
        # For each output that uses others, those it uses. It comes after all of them.
        self._uses = {
            name: used_outputs(self._named.defines, output.value)
            for name, output in self._named.outputs.items()
        }
        self._maps = [move for claim in program.symmetries.values() for move in claim.output_maps]
        # The outputs that a symmetry maps by a formula, such as x_wins -> o_wins.
        self._mapped = {name for move in self._maps for name in _outputs_in(program, move)}

    def groups(self, labelled: Collection[str], sample: Batch) -> list[list[str]]:
        """The outputs that share a scale, each group after any that it uses."""
        order = [*(name for name in labelled if name not in self._uses), *self._uses]
        groups = [[name] for name in order if name in labelled and name not in self._mapped]
        if self._mapped.isdisjoint(labelled):
            return groups
        if all(_commutes_with_scaling(self.program, move, sample) for move in self._maps):
            return [sorted(self._mapped), *groups]
        return groups

    def inherits_units(self, name: str, settled: set[str]) -> bool:
        """Whether the output is computed from ones whose units are settled, and so needs no scale."""
        used = [k for k in self._uses.get(name, ()) if k in settled or self.inherits_units(k, settled)]
        if not used:
            return False
        if not self._dependencies(self._named.outputs[name].value).on("weight", "measurement"):
            return True
        # A second readout that merely shares a subexpression with the first is a model of its own.
        terms = [summand.output for summand in self.summands(name)[0]]
        return not {*terms, *self.program.outputs[name].named_outputs}.isdisjoint(used)

    def derived(self, scaled: set[str]) -> list[str]:
        """The other outputs that use a scaled one, directly or not."""
        found: list[str] = []
        for name, used in self._uses.items():
            if name not in scaled and not {*scaled, *found}.isdisjoint(used):
                found.append(name)
        return found

    def is_extensive(self, name: str) -> bool:
        """Whether some term of it is a sum over a graph."""
        return any(self._summed_graphs(name))

    def has_bias(self, name: str) -> bool:
        """Whether a sum over a graph has another term beside it."""
        return self.is_extensive(name) and not all(self._summed_graphs(name))

    def offset_graphs(self, name: str) -> list[str]:
        """The graph whose nodes index the output, or else those that it sums over."""
        dims = self.program.outputs[name].dims
        if dims and (graph := _graph_of_nodes(dims[0])):
            return [graph]
        return list(dict.fromkeys(filter(None, self._summed_graphs(name))))

    def _summed_graphs(self, name: str) -> list[str | None]:
        return summed_graphs(self.program, self.program.outputs[name].value)

    def takes_additions(self, name: str) -> bool:
        """Whether a shift or offsets would keep its symmetries, and its summands could still add up to it."""
        if name in self._mapped or self._is_moved(name):
            return False
        summands, is_whole = self.summands(name)
        return not is_whole or any(self.carries_additions(name, summand) for summand in summands)

    def _is_moved(self, name: str) -> bool:
        """Whether a symmetry may rotate it, or permute an axis other than the nodes, which offsets follow."""
        output = self.program.outputs[name]
        dims = output.dims[1:] if output.dims and _graph_of_nodes(output.dims[0]) else output.dims
        permutes = any(claim.permutations for claim in self.program.symmetries.values())
        return output.quantity != "real" or (bool(dims) and permutes)

    def summands(self, name: str) -> tuple[list[Summand], bool]:
        """The outputs that are terms of this one, and whether it has no other terms."""
        if name not in self._uses:
            return [], False
        terms = output_summands(self._named, self._named.outputs[name].value)
        positions = {k for k, output in self.program.outputs.items() if output.quantity == "position"}
        free = [term for term in terms if term and term.output not in self._mapped | positions]
        is_whole = len(free) == len(terms)
        return [term for term in free if is_whole or term.how != "itself"], is_whole

    def carries_additions(self, total: str, summand: Summand) -> bool:
        """Whether the total's shift or offsets can be given to this summand."""
        if summand.how == "sum":
            fits = bool(_graph_of_nodes(summand.items))
        else:
            fits = self.is_extensive(total) == (summand.how == "itself" and self.is_extensive(summand.output))
        return fits and self.takes_additions(summand.output)


def _graph_of_nodes(items: Set | None) -> str | None:
    return items.graph if isinstance(items, GraphSet) and items.part == "nodes" else None


def _outputs_in(program: Program, move: ValueMap) -> set[str]:
    return {move.name, *used_outputs(program.defines, move.value)}


def _commutes_with_scaling(program: Program, move: ValueMap, sample: Batch) -> bool:
    """Whether the map f has f(3 y) = 3 f(y), at a random y."""
    rng, scope = np.random.default_rng(0), Scope(program, {}, sample)
    values = {
        name: rng.uniform(0.1, 1, [*map(scope.padded_size, program.outputs[name].value.type.dims)])
        for name in sorted(_outputs_in(program, move))
    }

    def mapped(factor: float) -> Array:
        outputs = {name: Tensor(np.asarray(factor * value)) for name, value in values.items()}
        return evaluate(move.value, Scope(program, {}, sample, outputs=outputs)).data / factor

    return bool(np.allclose(mapped(1.0), mapped(3.0), rtol=NEGLIGIBLE, atol=NEGLIGIBLE))
