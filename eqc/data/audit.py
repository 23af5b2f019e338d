"""Labels that contradict each other or the model, or that would flatter it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from eqc.chem.consistency import Structure, contradiction
from eqc.chem.molecules import canonical, is_molecule
from eqc.chem.units import mistakes_between
from eqc.data.dataset import Dataset
from eqc.data.names import position_features, position_inputs
from eqc.diagnostics import Diagnostic, EqcError
from eqc.frontend.load import Spec
from eqc.ir.claims import Rotations, Translations
from eqc.ir.program import PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES

_IMBALANCE = 0.005
"""Of a typical force. Rounding and the integration grids of DFT stay below it."""
_MOST_COMPARED, _STRETCH = 400, 20
_ROUGHLY = 1.3
"""Forces of the wrong sign that are this near the right size are taken to have no other fault."""
_DECIMALS = 5
"""To which two geometries must agree to count as one."""


def audit(spec: Spec, dataset: Dataset, split: Array | None = None) -> list[Diagnostic]:
    """`split` has each sample's part, if the file's own is not the one in use."""
    parts = dataset.split if split is None else np.asarray(split)
    found = [*_unbalanced_forces(spec.program, dataset), *_constant_columns(dataset)]
    found += _ranked_atoms(dataset)
    return found + ([] if parts is None else list(_shared_with_training(spec.program, dataset, parts)))


def _warning(title: str, help: str) -> Diagnostic:
    return Diagnostic(title, help=help, severity="warning")


def _claims(program: Program, kind: type) -> list[str]:
    return [
        name for name, claim in program.symmetries.items() if any(isinstance(f, kind) for f in claim.factors)
    ]


def _ranked_atoms(dataset: Dataset) -> Iterator[Diagnostic]:
    """Atoms that neither their element nor an attachment tells apart, and that no claim exchanges."""
    frames = dataset.inputs.frames
    for names in frames.layout.interchangeable() if frames else ():
        yield _warning(
            f"no symmetry exchanges the like atoms in {' and '.join(map(repr, names))}, so they are ranked "
            "by geometry, and predictions may jump where two change places",
            "claim a permutation, tell them apart with data.attached or, if every file has one order, "
            "set data.atom_order: file",
        )


def refuse_contradicting_forces(dataset: Dataset) -> None:
    output = dataset.force_output
    if (
        not dataset.forces
        or output not in dataset.targets
        or not (slope := contradiction(_comparable(dataset)))
    ):
        return
    spec, units, size = dataset.spec, dataset.units, abs(slope.factor)
    # A mix-up of units has an exact factor, where the estimate has an error.
    slack = 1.03 * (slope.high / slope.low) ** 0.25
    only_sign = slope.factor < 0 and slope.low / _ROUGHLY <= 1 <= slope.high * _ROUGHLY
    bounds = slope.low / slack, slope.high * slack
    mistakes = (
        [] if only_sign else mistakes_between(*bounds, units.get(str(output)), units.get("length", "Å"))
    )
    mistakes.sort(key=lambda mistake: abs(np.log(mistake.factor / size)))
    factor = 1 if only_sign else mistakes[0].factor if mistakes else float(f"{size:.3g}")
    faults = ["have the wrong sign"] * (slope.factor < 0)
    if not only_sign:
        shown = f"{max(factor, 1 / factor):.4g} times too {'large' if factor > 1 else 'small'}"
        faults += [f"are {shown}" if len(mistakes) == 1 else f"are about {shown}"]
    notes = [f"they measure {slope.low:.3g} to {slope.high:.3g} times the size of the energies' gradient"]
    notes += [
        f"a factor of {mistake.factor:.4g} would come of other units; if so, give those instead, as "
        f"data.units: {{{output}: {mistake.energy}, forces: {mistake.forces}}}"
        for mistake in mistakes[:4]
        if slope.factor > 0 and spec.data.force_scale == 1 and "forces" not in spec.data.units
    ]
    scale = spec.data.force_scale * np.sign(slope.factor) / factor
    raise EqcError(
        f"{dataset.inputs.columns.records.name}: the forces contradict the energies: "
        f"they {' and '.join(faults)}",
        help=f"correct them with --set data.force_scale={scale:.7g}",
        notes=(*notes, "`columns: {forces: false}` in the data section leaves the forces out"),
    )


def _comparable(dataset: Dataset) -> list[list[Structure]]:
    """Structures of one formula whose other inputs, such as a charge or a field, are equal too."""
    if len(dataset) > _MOST_COMPARED:
        # Stretches rather than single frames, which would lose a trajectory's short steps.
        starts = np.linspace(0, len(dataset) - _STRETCH, _MOST_COMPARED // _STRETCH).astype(int)
        dataset = dataset.take((starts[:, None] + np.arange(_STRETCH)).ravel())
    program, frames = dataset.spec.program, dataset.inputs.frames
    forces, positions = _atom_vectors(program, dataset.forces), _atom_vectors(program, dataset.batch)
    placed = {given.name for given in position_inputs(program)}
    others = [name for name in dataset.inputs.fields if name not in placed and name not in program.graphs]
    groups: dict[bytes, list[Structure]] = {}
    for k, energy in enumerate(dataset.targets[str(dataset.force_output)]):
        if frames:
            frame = frames.read(int(dataset.rows[k]))
            numbers = frame.numbers[frames.order(frame)]
        elif placed:
            numbers = np.zeros(positions.shape[1], int)
        else:
            graph = next(graph for graph in program.graphs.values() if position_features(graph))
            numbers = np.zeros(dataset.batch[graph.name]["nodes"][PRESENT][k].sum(), int)
        order = numbers.argsort(kind="stable")
        alike = b"|".join([numbers[order].tobytes(), *(dataset.batch[name][k].tobytes() for name in others)])
        structure = Structure(numbers[order], positions[k, order], forces[k, order], energy)
        groups.setdefault(alike, []).append(structure)
    return list(groups.values())


def _atom_vectors(program: Program, tree: Mapping[str, Any]) -> Array:
    """Positions or forces, as samples × atoms × 3."""
    arrays = [tree[given.name] for given in position_inputs(program)] or [
        tree[graph.name]["nodes"][feature.name]
        for graph in program.graphs.values()
        for feature in position_features(graph)[:1]
        if graph.name in tree
    ]
    return np.concatenate([array.reshape(len(array), -1, 3) for array in arrays], axis=1)


def _unbalanced_forces(program: Program, dataset: Dataset) -> Iterator[Diagnostic]:
    if not dataset.forces:
        return
    forces, positions = _atom_vectors(program, dataset.forces), _atom_vectors(program, dataset.batch)
    shifts = _claims(program, Translations)
    # Where both are claimed, a net force should not be reported again as a torque.
    arms = positions - positions.mean(axis=1, keepdims=True) if shifts else positions
    inputs = [given for given in program.inputs.values() if getattr(given, "quantity", "").endswith("vector")]
    turns = [] if inputs else _claims(program, Rotations)  # An outside field may exert a torque.
    for claims, terms, what in ((shifts, forces, "forces"), (turns, np.cross(arms, forces), "torques")):
        net = np.linalg.norm(terms.sum(axis=1), axis=-1)
        typical = np.sqrt(np.mean(np.sum(terms**2, axis=(1, 2))))
        if claims and (count := np.count_nonzero(net > max(_IMBALANCE * typical, 1e-4))):
            yield _warning(
                f"the {what} do not sum to zero in {count:,} of {len(net):,} samples, but symmetry "
                f"'{claims[0]}' makes the model's do so; the worst, by {net.max():.3g}, is "
                f"{dataset.place(int(net.argmax()))}",
                "look for constrained atoms, an outside field, or forces in another order than the atoms",
            )
            return


def _constant_columns(dataset: Dataset) -> Iterator[Diagnostic]:
    if len(dataset) < 2:
        return
    one_hot = {label for labels in dataset.class_names.values() for label in labels} | set(dataset.classes)
    labels = {name: values for name, values in dataset.targets.items() if name not in one_hot}
    labels |= {**dataset.classes, **({"forces": _flattened(dataset.forces)} if dataset.forces else {})}
    inputs = {name: _flattened(values) for name, values in dataset.batch.items() if name != SAMPLES}
    for name, values in (inputs | labels).items():
        if (values == values[0]).all() and (name in labels or name in dataset.inputs.fields):
            yield _warning(
                f"'{name}' is constant: it is the same in all {len(values):,} samples of "
                f"{dataset.inputs.columns.records.name}",
                "nothing can be learnt from it; check that it is the right column",
            )


def _flattened(tree: Any) -> Array:
    """Everything about each sample, in one row."""
    if isinstance(tree, Mapping):
        return np.hstack([_flattened(item) for item in tree.values()])
    return np.reshape(tree, (len(tree), -1))


def _shared_with_training(program: Program, dataset: Dataset, parts: Array) -> Iterator[Diagnostic]:
    if not program.inputs:
        return
    trained = np.flatnonzero(parts == "train")
    keys = fingerprints(program, dataset)
    alike: dict[bytes, list[int]] = {}
    for sample in trained:
        alike.setdefault(keys[sample], []).append(int(sample))
    for part in ("test", "validation"):
        twins = [
            (int(sample), twin)
            for sample in np.flatnonzero(parts == part)
            if (twin := _twin(dataset, int(sample), alike.get(keys[sample], []))) is not None
        ]
        if twins:
            what = "molecule" if _molecules(dataset, twins[0][0]) or dataset.inputs.frames else "sample"
            yield _warning(
                f"the same {what} is in the training and {part} sets ({len(twins):,} duplicate"
                f"{'s' * (len(twins) > 1)}): "
                f"{dataset.place(twins[0][0])} repeats {dataset.place(twins[0][1])}",
                f"the {part} error will look better than it is; remove the duplicates",
            )


def _twin(dataset: Dataset, sample: int, candidates: list[int]) -> int | None:
    """Equal fingerprints only suggest that two molecules are one. RDKit decides."""
    if not candidates:
        return None
    own = [canonical(value) for value in _molecules(dataset, sample)]
    return next(
        (other for other in candidates if [canonical(v) for v in _molecules(dataset, other)] == own), None
    )


def _molecules(dataset: Dataset, sample: int) -> list[Any]:
    values = [graphs.field.raw(int(dataset.rows[sample])) for graphs in dataset.inputs.graphs.values()]
    return [value for value in values if is_molecule(value)]


def fingerprints(program: Program, dataset: Dataset) -> list[bytes]:
    """Equal for samples that differ only in how a molecule is numbered or a structure is placed."""
    parts = {name: values for name, values in dataset.batch.items() if name != SAMPLES}
    for name, graphs in dataset.inputs.graphs.items():
        if is_molecule(graphs.field.raw(int(dataset.rows[0]))):
            parts[name] = _refined(parts[name])
    if position_inputs(program) and _claims(program, Rotations) and _claims(program, Translations):
        positions = _atom_vectors(program, dataset.batch)
        reach = [
            np.linalg.norm(positions - atom[:, None], axis=-1).sum(1) for atom in positions.swapaxes(0, 1)
        ]
        distances = np.sort(np.stack(reach, axis=1))
        parts |= {given.name: distances.round(_DECIMALS) for given in position_inputs(program)}
    return [row.tobytes() for row in _flattened(parts) + 0]


def _refined(graph: Mapping[str, Any]) -> Array:
    """A hash of each graph that ignores its numbering, by colour refinement."""
    nodes, edges = graph["nodes"], graph["edges"]
    colours, bonds = _colours(nodes), _colours(edges) * edges[PRESENT]
    samples = np.arange(len(colours))[:, None]
    for _ in range(3):
        mixed = _scrambled(colours)
        for here, there in (("source", "target"), ("target", "source")):
            np.add.at(
                mixed, (samples, edges[here]), _scrambled(colours[samples, edges[there]] + bonds) * bonds
            )
        colours = mixed
    return (_scrambled(colours) * nodes[PRESENT]).sum(axis=1) >> np.uint64(12)  # Exact as a float.


def _colours(part: Mapping[str, Array]) -> Array:
    colours = np.ones(part[PRESENT].shape, np.uint64)
    for name, values in part.items():
        if name not in ("source", "target", PRESENT):
            colours = _scrambled(colours + values.astype(float).view(np.uint64))
    return colours


def _scrambled(values: Array) -> Array:
    spread = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return spread ^ (spread >> np.uint64(29))
