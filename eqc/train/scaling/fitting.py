"""Fitting the scaling entries of `eqc.portable.scaling` to the training labels.

The scaling never costs a symmetry, a sum over atoms stays one, and relations between outputs still hold.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from eqc.chem.elements import element_feature, symbols
from eqc.ir.program import PRESENT, Input, Program
from eqc.ir.sets import GraphSet, Labels
from eqc.limits import NEGLIGIBLE
from eqc.portable.arrays import Array
from eqc.portable.scaling import DERIVED, SCALE, SHIFT
from eqc.samples import ragged
from eqc.samples.encode import SAMPLES, Batch, select
from eqc.samples.scaling import Offset, in_data_units, offsets_among, possible_offsets
from eqc.train.scaling.relations import OutputRelations

Entries = dict[str, Array]

EXACT_FIT = 1e-11
"""What least squares leaves of labels that it fits exactly, as a share of their size."""
# Targets inside -1 to 1, as expectation values and probabilities are, need no scaling if they span this.
_NARROWEST_UNSCALED = 0.1


def fit_scaling(
    program: Program,
    method: str,
    labels: Mapping[str, Array],
    counted: Mapping[str, Array],
    batch: Batch,
    settled: Entries,
) -> Entries:
    """The reserved entries, given the training samples, their labels, and which of those count.

    Outputs that have a scale among the `settled` entries keep it.
    """
    if method == "none":
        return {}
    relations, entries = OutputRelations(program), dict(settled)

    def scaled() -> set[str]:
        return {name for name in program.outputs if SCALE + name in entries}

    for group in relations.groups(labels, select(batch, 0)):
        if SCALE + (name := group[0]) in settled:
            continue
        values = np.concatenate([labels[k][counted[k]] for k in group if k in labels])
        if not values.size or (method == "auto" and _fits_as_it_is(values)):
            continue
        if any(program.outputs[k].quantity == "position" for k in group):
            continue  # A scaled position would not follow a translation.
        if any(relations.inherits_units(k, {*labels, *scaled()} - {*group}) for k in group):
            continue
        graphs = relations.offset_graphs(name) if relations.takes_additions(name) else []
        if offsets := [offset for graph in graphs if (offset := chosen_offset(program, name, graph, batch))]:
            added = fit_offsets(
                program, offsets, labels[name], counted[name], batch, relations.has_bias(name)
            )
            rest = without_offsets(program, added, name, labels[name], batch)[counted[name]]
            scale = _scale_and_centre(rest, method, centred=False)[0]
            scale = scale if scale > EXACT_FIT * np.abs(values).max() else 1.0
        else:
            centred = relations.takes_additions(name) and not relations.is_extensive(name)
            scale, centre = _scale_and_centre(values, method, centred)
            added = {SHIFT + name: np.array(centre)} if centred else {}
        entries |= {SCALE + k: np.array(scale) for k in group} | added
        entries |= for_summands(relations, name, np.array(scale), added)
    return entries | {DERIVED + name: np.array(1.0) for name in relations.derived(scaled())}


def _offset_inputs(
    program: Program, offsets: Sequence[Offset], stored: Batch
) -> Iterator[tuple[slice, Batch]]:
    """Only what these offsets read, padded a span at a time. Labels for each node need one width."""
    kept: Batch = {SAMPLES: stored[SAMPLES]}
    for offset in offsets:
        nodes = stored[offset.graph]["nodes"]
        names = [PRESENT, *([offset.feature.name] if offset.feature else [])]
        kept.setdefault(offset.graph, {"nodes": {}})["nodes"] |= {name: nodes[name] for name in names}
    is_whole = not offsets or any(offset.is_per_node(program) for offset in offsets)
    spans = [slice(None)] if is_whole else ragged.spans(nodes[PRESENT])
    return ((span, ragged.padded(kept, span)) for span in spans)


def without_offsets(program: Program, scaling: Entries, name: str, labels: Array, stored: Batch) -> Array:
    """What is left of an output's labels for the model to explain."""
    offsets = [offset for offset in offsets_among(program, scaling) if offset.output == name]
    added = [
        in_data_units(program, scaling, batch, {name: np.zeros(labels[span].shape)})[name]
        for span, batch in _offset_inputs(program, offsets, stored)
    ]
    return labels - np.concatenate(added)


def for_summands(relations: OutputRelations, name: str, scale: Array, added: Entries) -> Entries:
    """Entries for the outputs that add up to this one, so that they still do. One takes each addition."""
    summands, entries, left = relations.summands(name)[0], Entries(), dict(added)
    for output, summand in {summand.output: summand for summand in summands}.items():
        coefficient, own = sum(s.coefficient for s in summands if s.output == output), Entries()
        if coefficient and relations.carries_additions(name, summand):
            for offset in offsets_among(relations.program, left):
                if summand.items in (None, GraphSet(offset.graph, "nodes")):
                    own[offset._replace(output=output).key] = left.pop(offset.key) / coefficient
            if SHIFT + name in left and summand.how != "sum":
                own[SHIFT + output] = left.pop(SHIFT + name) / coefficient
        entries |= {SCALE + output: scale} | own | for_summands(relations, output, scale, own)
    return entries


def _fits_as_it_is(values: Array) -> bool:
    return bool(np.abs(values).max() <= 1 and np.ptp(values) >= _NARROWEST_UNSCALED)


def _scale_and_centre(values: Array, method: str, centred: bool) -> tuple[float, float]:
    """The scale is measured from the centre if `centred`, and otherwise from 0."""
    centre = values.mean() if method == "standard" else (values.min() + values.max()) / 2
    deviations = values - (centre if centred else 0.0)
    scale = np.sqrt(np.mean(deviations**2)) if method == "standard" else np.abs(deviations).max()
    # The mean of a constant column is off by its rounding.
    return (scale if scale > NEGLIGIBLE * abs(centre) else 1.0), centre


def chosen_offset(program: Program, output: str, graph: str, batch: Batch) -> Offset | None:
    """By the feature that best tells the elements apart and that no symmetry permutes, or else by none."""
    moved = [items for claim in program.symmetries.values() for items in claim.permuted_sets]
    options = [
        offset
        for offset in possible_offsets(program, output)
        if offset.graph == graph
        and (not offset.feature or (_names_elements(offset.feature) and offset.feature.values not in moved))
    ]
    nodes = batch[graph]["nodes"]

    def kinds(offset: Offset) -> int:
        if not offset.feature:
            return 1
        pieces = ragged.entries_by_span(slice(None), nodes[offset.feature.name], nodes[PRESENT])
        return len({kind for values, present in pieces for kind in np.unique(values[present]).tolist()})

    return max(options, key=lambda offset: (kinds(offset), bool(offset.feature)), default=None)


def fit_offsets(
    program: Program, offsets: Sequence[Offset], labels: Array, counted: Array, stored: Batch, shifted: bool
) -> dict[str, Array]:
    """The entries for one output. With `shifted` it also gets a shift, if the data can tell that apart."""
    batches = (batch for _, batch in _offset_inputs(program, offsets, stored))
    if offsets[0].is_per_node(program):
        present = (kinds := one_hot(offsets[0], next(batches))).any(axis=-1)
        each, labels, counted = [kinds[present]], labels[present], counted[present]
    else:
        by_span = ([one_hot(offset, batch).sum(axis=1) for offset in offsets] for batch in batches)
        each = list(map(np.concatenate, zip(*by_span, strict=True)))
    counts = np.concatenate(each, axis=1, dtype=float)
    values, known = labels.reshape(len(labels), -1), counted.reshape(len(labels), -1)
    with_ones, used = np.column_stack([counts, np.ones(len(counts))]), known.any(axis=1)
    shifted = shifted and np.linalg.matrix_rank(with_ones[used]) > np.linalg.matrix_rank(counts[used])
    columns = zip(values.T, known.T, strict=True)
    solved = np.stack([least_squares(counts[rows], own[rows], shifted) for own, rows in columns], axis=1)
    tables = np.split(solved[: counts.shape[1]], np.cumsum([kind.shape[-1] for kind in each])[:-1])
    entries = {
        offset.key: table.reshape([dim.size or 0 for dim in offset.dims(program)])
        for offset, table in zip(offsets, tables, strict=True)
    }
    return entries | ({SHIFT + offsets[0].output: np.array(solved[-1].mean())} if shifted else {})


def least_squares(counts: Array, totals: Array, shifted: bool = False) -> Array:
    """What each kind of node adds to a total, given how many each total has; with `shifted`, then a constant.

    What the data leaves open, such as an element that it lacks, stays at the mean for a node.

    >>> least_squares(np.array([[2, 0], [4, 0]]), np.array([6, 12])).tolist()
    [3.0, 3.0]
    """
    nodes = counts.sum(axis=1)
    mean = totals.sum() / (nodes.sum() or 1)
    terms = np.column_stack([counts, np.ones(len(counts))]) if shifted else counts
    solved = np.linalg.lstsq(terms, totals - nodes * mean)[0]
    solved[: counts.shape[1]] += mean
    return solved


def _names_elements(feature: Input) -> bool:
    labels = feature.values.labels if isinstance(feature.values, Labels) else ()
    return bool(element_feature(feature) or (labels and set(labels) <= set(symbols())))


def one_hot(offset: Offset, batch: Batch) -> Array:
    """For each sample, node and row of the offset's table, whether the node takes that row."""
    nodes = batch[offset.graph]["nodes"]
    present = nodes[PRESENT][..., None]
    if not offset.feature or not offset.feature.values:
        return present
    return present & (nodes[offset.feature.name][..., None] == np.array(offset.feature.values.elements))
