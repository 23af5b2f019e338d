"""Warnings before training: data that the model cannot fit, or that would make it look better than it is."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from eqc.chem.forces import FORCES, atom_vectors, cutoff_graph, position_inputs
from eqc.chem.molecules import canonical, is_molecule
from eqc.data.dataset import Dataset
from eqc.diagnostics import Diagnostic
from eqc.frontend.load import Spec
from eqc.ir.program import PBC, PRESENT, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch
from eqc.samples.ragged import Ragged
from eqc.samples.trees import Nested, tree_leaves

_IMBALANCE = 0.005
"""Of a typical force. Rounding and the integration grids of DFT stay below it."""
_DECIMALS = 5
"""To which two geometries, or two features, must agree to count as one."""


def audit(spec: Spec, dataset: Dataset, split: Array | None = None) -> list[Diagnostic]:
    """`split` has each sample's part, if the file's own is not the one in use."""
    parts = dataset.split if split is None else np.asarray(split)
    found = [
        *_named_classes(dataset),
        *_missing_labels(dataset),
        *_unbalanced_forces(spec.program, dataset),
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
    headings = dataset.spec.headings
    counts = {headings.get(k, k): np.count_nonzero(~known) for k, known in dataset.has_labels().items()}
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


def fingerprints(program: Program, dataset: Dataset) -> Array:
    """Numbers, equal for samples that differ only in how a molecule is numbered or a structure is placed."""
    return dataset.per_sample(lambda part: {"keys": _fingerprints(program, part)})["keys"]


def _fingerprints(program: Program, dataset: Dataset) -> Array:
    parts = {name: values for name, values in dataset.batch.items() if name != SAMPLES}
    for name, graphs in dataset.inputs.graphs.items():
        if is_molecule(graphs.field.raw(int(dataset.rows[0]))):
            parts[name] = _graph_hashes(parts[name])
    claims = program.symmetries.values()
    if position_inputs(program) and any(c.rotates for c in claims) and any(c.translates for c in claims):
        positions = atom_vectors(program, dataset.batch)
        atoms = positions.swapaxes(0, 1)
        reach = [np.linalg.norm(positions - atom[:, None], axis=-1).sum(1) for atom in atoms]
        distances = np.sort(np.stack(reach, axis=1))
        parts |= {given.name: distances.round(_DECIMALS) for given in position_inputs(program)}
    rows = _flattened(parts) + 0  # Adding zero makes -0.0 into 0.0.
    digests = (hashlib.blake2b(row.tobytes(), digest_size=16).digest()[:8] for row in rows)
    return np.frombuffer(b"".join(digests), "<u8")


def _graph_hashes(graph: Mapping[str, Any]) -> Array:
    """A hash of each graph that ignores its numbering: three rounds of Weisfeiler-Leman colour refinement."""
    nodes, edges = graph["nodes"], graph["edges"]
    colours, bonds = _colours(nodes), _colours(edges) * edges[PRESENT]
    samples = np.arange(len(colours))[:, None]
    for _ in range(3):
        mixed = _scrambled(colours)
        for here, there in (("source", "target"), ("target", "source")):
            messages = _scrambled(colours[samples, edges[there]] + bonds) * bonds
            np.add.at(mixed, (samples, edges[here]), messages)
        colours = mixed
    return (_scrambled(colours) * nodes[PRESENT]).sum(axis=1) >> np.uint64(12)  # Exact as a float.


def _colours(part: Mapping[str, Array]) -> Array:
    colours = np.ones(part[PRESENT].shape, np.uint64)
    for name, values in part.items():
        if name not in ("source", "target", PRESENT):
            # The last digits of a partial charge depend on the order of the atoms.
            colours = _scrambled(colours + (values.astype(float).round(_DECIMALS) + 0).view(np.uint64))
    return colours


def _scrambled(values: Array) -> Array:
    spread = (values ^ (values >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return spread ^ (spread >> np.uint64(29))


def _flattened(tree: Nested) -> Array:
    """Everything about each sample, in one row."""
    return np.hstack([np.reshape(leaf, (len(leaf), -1)) for leaf in tree_leaves(tree)])
