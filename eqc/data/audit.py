"""Warnings before training: data that the model cannot fit, or that would make it look better than it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from eqc.chem.elements import symbols
from eqc.chem.forces import FORCES, atom_vectors, cutoff_graph, volumes
from eqc.chem.molecules import canonical, is_molecule
from eqc.data.dataset import Dataset
from eqc.data.fingerprints import fingerprints
from eqc.diagnostics import Diagnostic
from eqc.frontend.load import Spec
from eqc.ir.program import PBC, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import Batch
from eqc.samples.ragged import Ragged
from eqc.samples.trees import tree_leaves

_IMBALANCE = 0.005
"""Of a typical force. Rounding and the integration grids of DFT stay below it."""
_MOST_CELLS, _FEWEST_CELLS = 400, 15
_ELASTIC, _FIXED = 0.2, 0.003
"""Changes in the logarithm of a volume: the most under which matter springs back, and too little to tell."""
_CLEARLY_FALLING = -0.5
"""A correlation."""


def audit(spec: Spec, dataset: Dataset, split: Array | None = None) -> list[Diagnostic]:
    """`split` has each sample's part, if the file's own is not the one in use."""
    parts = dataset.split if split is None else np.asarray(split)
    found = [
        *_named_classes(dataset),
        *_missing_labels(dataset),
        *_unbalanced_forces(spec.program, dataset),
        *_doubtful_stress(dataset),
        *_constant_columns(dataset),
    ]
    found += _ranked_atoms(dataset)
    return found + ([] if parts is None else list(_shared_with_training(spec.program, dataset, parts)))


def _warning(title: str, help: str) -> Diagnostic:
    return Diagnostic(title, help=help, severity="warning")


def _named_classes(dataset: Dataset) -> Iterator[Diagnostic]:
    """A misspelt cell would silently be one more class, and which of two words is positive is a guess."""
    for name, heading in dataset.spec.headings.items():
        if (classes := dataset.class_names.get(name)) and classes != ("0", "1"):
            counts = (f"{label} ({np.sum(dataset.classes[name] == k):,})" for k, label in enumerate(classes))
            help = f"its prediction is the probability of {classes[1]}" if len(classes) == 2 else ""
            yield Diagnostic(f"'{heading}' has the classes {', '.join(counts)}", help=help, severity="note")


def _missing_labels(dataset: Dataset) -> Iterator[Diagnostic]:
    headings, counts = dataset.spec.headings, {}
    for name, known in dataset.has_labels().items():
        labels = dataset.stored.targets.get(name)
        is_due = labels.lengths.all(axis=1) if isinstance(labels, Ragged) else True  # It may have no edges.
        counts[headings.get(name, name)] = np.count_nonzero(is_due & ~known)
    if listed := ", ".join(f"'{name}' in {count:,}" for name, count in counts.items() if count):
        title = f"{dataset.name}: of {len(dataset):,} samples, labels are missing for {listed}"
        yield Diagnostic(title, help="they count in no loss or metric", severity="note")


def _ranked_atoms(dataset: Dataset) -> Iterator[Diagnostic]:
    """Atoms that neither their element nor an attachment tells apart, and that no claim exchanges."""
    frames = dataset.inputs.frames
    if frames and frames.ranks_nodes and dataset.stored.forces:
        yield _warning(
            "no symmetry permutes the graph's nodes, so they are ranked by geometry, and predictions may "
            "jump where two change places",
            "claim a permutation of the nodes or, if every file has one order, set data.atom_order: file",
        )
    for names in frames.layout.interchangeable() if frames else ():
        yield _warning(
            f"no symmetry exchanges the like atoms in {' and '.join(map(repr, names))}, so they are ranked "
            "by geometry, and predictions may jump where two change places",
            "claim a permutation, tell them apart with data.attached or, if every file has one order, "
            "set data.atom_order: file",
        )


def _unbalanced_forces(program: Program, dataset: Dataset) -> Iterator[Diagnostic]:
    if not dataset.stored.forces:
        return
    translations = [name for name, claim in program.symmetries.items() if claim.translates]
    # A vector input is an outside field, which may exert a torque.
    has_field = any(getattr(given, "quantity", "").endswith("vector") for given in program.inputs.values())
    rotations = [name for name, claim in program.symmetries.items() if claim.rotates and not has_field]

    def balance(part: Dataset) -> Batch:
        forces, positions = (
            np.nan_to_num(atom_vectors(program, part.forces)),
            atom_vectors(program, part.batch),
        )
        # Where both are claimed, a net force should not be reported again as a torque.
        torques = np.cross(
            positions - positions.mean(axis=1, keepdims=True) if translations else positions, forces
        )
        if graph := cutoff_graph(program):
            torques[part.batch[graph.name][PBC].any(axis=1)] = 0  # A cell takes up any torque.
        return {
            what: {
                "net": np.linalg.norm(terms.sum(axis=1), axis=-1),
                "squares": np.sum(terms**2, axis=(1, 2)),
            }
            for what, terms in (("forces", forces), ("torques", torques))
        }

    found = dataset.per_sample(balance)
    for claims, what in ((translations, "forces"), (rotations, "torques")):
        net, typical = found[what]["net"], np.sqrt(found[what]["squares"].mean())
        if claims and (count := np.count_nonzero(net > max(_IMBALANCE * typical, 1e-4))):
            yield _warning(
                f"the {what} do not sum to zero in {count:,} of {len(net):,} samples, but symmetry "
                f"'{claims[0]}' makes the model's do so; the worst, by {net.max():.3g}, is "
                f"{dataset.place(int(net.argmax()))}",
                "look for constrained atoms, an outside field, or forces in another order than the atoms",
            )
            return


def _doubtful_stress(dataset: Dataset) -> Iterator[Diagnostic]:
    """A model fits even wrong stresses well, at the cost of its energies, so no metric would show them."""
    if dataset.stress is None or not (graph := cutoff_graph(dataset.spec.program)):
        return
    sizes = np.abs(dataset.stress).max(axis=(1, 2))
    if len(zeros := np.flatnonzero((sizes == 0) & (dataset.sizes.arcs > 0))):
        yield _warning(
            f"the stress is exactly zero in {len(zeros):,} samples, such as {dataset.place(zeros[0])}",
            "it is trained on as a label; where there is none, leave the key out",
        )
    cells = np.flatnonzero((sizes > 0) & dataset.stored.inputs[graph.name][PBC].all(axis=1))
    if len(cells) < _FEWEST_CELLS or not dataset.inputs.frames:
        return
    some = dataset.take(cells[:: -(-len(cells) // _MOST_CELLS)])
    if _tension_with_volume(some, volumes(graph, some.stored.inputs)) < _CLEARLY_FALLING:
        yield _warning(
            f"{dataset.name}: the stresses seem to have the opposite sign: they rise as cells are compressed",
            "in ASE's convention they fall, and virials rise; "
            f"--set data.stress_scale={-(dataset.spec.data.stress_scale or 1):.7g} reverses both",
        )


def _tension_with_volume(dataset: Dataset, volume: Array) -> float:
    """Their correlation, beyond what the composition explains. It is 0 where the cells cannot tell."""
    assert dataset.stress is not None
    counts = np.array([np.bincount(z, minlength=len(symbols())) for z, _ in dataset.structures()])
    atoms = counts.sum(axis=1)
    both = np.stack([np.log(volume / atoms), np.trace(dataset.stress, axis1=1, axis2=2)], axis=1)
    usual = np.abs(both[:, 0] - np.median(both[:, 0])) < _ELASTIC  # Not those with a vacuum.
    shares, both = (counts / atoms[:, None])[usual], both[usual]
    explained, _, rank, _ = np.linalg.lstsq(shares, both, rcond=None)
    rest = both - shares @ explained
    if len(rest) < _FEWEST_CELLS + rank or rest[:, 0].std() < _FIXED or not rest[:, 1].any():
        return 0.0
    return float(np.corrcoef(rest.T)[0, 1])


def _constant_columns(dataset: Dataset) -> Iterator[Diagnostic]:
    if len(dataset) < 2:
        return
    one_hot = {label for labels in dataset.class_names.values() for label in labels} | set(dataset.classes)
    stored = dataset.stored
    labels = {name: values for name, values in stored.targets.items() if name not in one_hot}
    labels |= {**dataset.classes, **({FORCES: stored.forces} if stored.forces else {})}
    inputs = {name: values for name, values in stored.inputs.items() if name in dataset.inputs.fields}
    for name, values in (inputs | labels).items():
        if all(map(_is_constant, tree_leaves({name: values}))):
            yield _warning(
                f"'{dataset.spec.headings.get(name, name)}' is constant: it is the same in all "
                f"{len(dataset):,} samples of {dataset.name}",
                "nothing can be learnt from it; check that it is the right column",
            )


def _is_constant(values: Array) -> bool:
    if isinstance(values, Ragged):
        return _is_constant(values.lengths) and all((x == values[0]).all() for x in values.padded_pieces())
    return bool((values == values[0]).all())


def _shared_with_training(program: Program, dataset: Dataset, parts: Array) -> Iterator[Diagnostic]:
    if not program.inputs:
        return
    prints, is_trained = fingerprints(program, dataset), parts == "train"
    in_both = np.intersect1d(prints[is_trained], prints[(parts == "test") | (parts == "validation")])
    # Equal fingerprints of molecules are checked by RDKit.
    alike = np.flatnonzero(np.isin(prints, in_both)).tolist()
    keys = {k: (prints[k], *map(canonical, molecules_of(dataset, k))) for k in alike}
    first = {key: k for k, key in reversed(keys.items()) if is_trained[k]}
    for part in ("test", "validation"):
        twins = [(k, first[key]) for k, key in keys.items() if parts[k] == part and key in first]
        if twins:
            what = "molecule" if molecules_of(dataset, twins[0][0]) or dataset.inputs.frames else "sample"
            yield _warning(
                f"the same {what} is in the training and {part} sets ({len(twins):,} duplicate"
                f"{'s' if len(twins) > 1 else ''}): "
                f"{dataset.place(twins[0][0])} repeats {dataset.place(twins[0][1])}",
                f"the {part} error will look better than it is; remove the duplicates",
            )


def molecules_of(dataset: Dataset, sample: int) -> list[Any]:
    values = [graphs.field.raw(int(dataset.rows[sample])) for graphs in dataset.inputs.graphs.values()]
    return [value for value in values if is_molecule(value)]
