"""Reshaping encoded samples, and visiting their arrays together with the declarations."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from eqc.ir.program import NEIGHBOURS, PRESENT, Circuit, Input, Program
from eqc.ir.sets import GraphSet
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch
from eqc.samples.trees import Nested, tree_leaves, tree_map


def declared_inputs(program: Program) -> list[Input]:
    """Each fixed-size input, and each feature of a graph."""
    return [
        part
        for given in program.inputs.values()
        for part in ([given] if isinstance(given, Input) else (*given.nodes, *given.edges))
    ]


def map_inputs(program: Program, sample: Nested, change: Callable[[Input, Array], Array]) -> Batch:
    """The sample, or batch, with `change` applied to the array of each of `declared_inputs`, in turn."""
    changed: Batch = {}
    for name, given in program.inputs.items():
        if isinstance(given, Input):
            changed[name] = change(given, sample[name])
            continue
        changed[name] = sample[name] | {
            part: {**sample[name][part], **{f.name: change(f, sample[name][part][f.name]) for f in features}}
            for part, features in (("nodes", given.nodes), ("edges", given.edges))
        }
    return changed


def input_arrays(program: Program, sample: Nested) -> list[tuple[Input, Array]]:
    """Each of `declared_inputs` with its array."""
    pairs: list[tuple[Input, Array]] = []
    map_inputs(program, sample, lambda declared, array: pairs.append((declared, array)))
    return pairs


def repeated(sample: Nested, count: int) -> Batch:
    """A batch of copies of one sample.

    >>> length(joined(repeated({"x": [1, 2]}, 3), repeated({"x": [3, 4]}, 2)))
    5
    """
    return tree_map(lambda array: np.repeat(np.asarray(array)[None], count, 0), sample)


def joined(*batches: Nested) -> Batch:
    """One batch after another. Their graphs have one size."""
    return tree_map(lambda *arrays: np.concatenate(arrays), *batches)


def length(batch: Nested) -> int:
    return len(next(tree_leaves(batch)))


def per_sample(values: Array, like: Array) -> Array:
    """One number for each sample, shaped to broadcast against an array of the batch."""
    return values.reshape(-1, *(1,) * (like.ndim - 1))


def qubit_counts(circuit: Circuit, batch: Batch) -> Array:
    """Each sample's own number of qubits, without padding."""
    total = np.zeros(len(batch[SAMPLES]), int)
    for register in circuit.registers:
        count = np.ones_like(total)
        for dim in register.dims:
            if isinstance(dim, GraphSet):
                part = batch[dim.graph]["nodes" if dim.part == "nodes" else "edges"]
                count *= np.asarray(part[PRESENT]).sum(axis=1) * (2 if dim.part == "arcs" else 1)
            else:
                count *= dim.size or 0
        total += count
    return total


def graph_lengths(program: Program, batch: Nested) -> dict[str, tuple[int, int]]:
    """For each graph, the padded numbers of nodes and edges."""
    return {
        g: (batch[g]["nodes"][PRESENT].shape[1], batch[g]["edges"][PRESENT].shape[1]) for g in program.graphs
    }


def cropped(program: Program, batch: Nested, lengths: Mapping[str, Sequence[int]] | None = None) -> Batch:
    """With those `graph_lengths`, or else with no more padding than the samples need."""
    result, tables = dict(batch), {}
    for name in program.graphs:
        parts, table = (
            {part: batch[name][part] for part in ("nodes", "edges")},
            batch.get(NEIGHBOURS, {}).get(name),
        )
        nodes, edges = (
            lengths[name] if lengths else [p[PRESENT].sum(axis=1).max(initial=1) for p in parts.values()]
        )
        if table:
            # It numbers arcs by the padded count of edges.
            edges, tables[name] = (
                None,
                _first(nodes, {k: x for k, x in table.items() if not isinstance(x, dict)}),
            )
        result[name] = batch[name] | {
            "nodes": _first(nodes, parts["nodes"]),
            "edges": _first(edges, parts["edges"]),
        }
    return result | {NEIGHBOURS: tables} if tables else result


def _first(count: int | None, arrays: Nested) -> Batch:
    return tree_map(lambda array: array[:, :count], arrays)
