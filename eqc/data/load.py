"""From a file, or samples in Python, to a Dataset."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eqc.chem.forces import FORCES, STRESS, position_inputs
from eqc.chem.units import declared_size
from eqc.data.assumed_units import refuse_unlikely_unit
from eqc.data.blocks import Block, read_blocks
from eqc.data.classes import with_target_classes
from eqc.data.columns import Columns
from eqc.data.dataset import Dataset, Skipped, Stored
from eqc.data.forces import force_output, refuse_contradicting_forces
from eqc.data.frames import elements_among
from eqc.data.inputs import FileInputs
from eqc.data.labels import FileLabels
from eqc.data.names import Expected
from eqc.data.readers.formats import read_records
from eqc.data.readers.objects import read_samples
from eqc.data.records import POSITIONS, Records
from eqc.data.sharing import reading_settings, shared
from eqc.data.sources import data_path, find_data, is_own_data, is_shipped
from eqc.data.stress import VIRIAL
from eqc.diagnostics import Diagnostic, EqcError, did_you_mean
from eqc.engine.memory import usable_bytes
from eqc.frontend.load import Spec
from eqc.ir.program import PRESENT
from eqc.portable.arrays import Array
from eqc.progress import bar
from eqc.samples.encode import Batch
from eqc.samples.invalid import Invalid
from eqc.samples.ragged import Ragged
from eqc.samples.stacking import Stack

DataSource = str | Path | Iterable[Any] | Mapping[str, Any] | None

ROWS_IN_A_PART, _NODES_IN_A_PART = 8192, 500_000
_FAULTS_SHOWN = 5


class _Read(NamedTuple):
    """The valid `rows` as arrays, the fault of each other row, and what reading has to tell the `Columns`."""

    rows: Array
    inputs: Batch
    labels: dict[str, Any]
    faults: dict[int, Invalid]
    digest: str
    sought: set[str]
    notes: list[Diagnostic]


def load_dataset(
    spec: Spec,
    source: DataSource = None,
    *,
    labels: bool = True,
    skip_invalid: bool = False,
    simulate: bool = True,
    method: str = "auto",
    format_length: bool = False,
    infer: bool = False,
    trained_classes: Mapping[str, Sequence[str]] | None = None,
    consume: Callable[[Dataset], None] | None = None,
    progress: bool = False,
) -> Dataset:
    """Read a file, samples from Python or, by default, the spec's `data.file`.

    Without `labels`, only inputs are read. Without `simulate`, samples that are too large for `method` load.
    With `format_length`, the ångströms of XYZ, SDF and ASE are converted to the spec's unit of length.
    With `infer`, the data set's `spec` has the file's elements and classes, where its `data.infer` asks.
    With `trained_classes`, even none, labels are for a trained model: in its units, and any may be absent.
    `consume` is given the inputs a part at a time, and the data set then keeps none of them.
    With `progress`, a file of several such parts has a bar.
    A model with no input and no data has one empty sample.

    >>> from eqc.frontend.load import parse_spec
    >>> spec = parse_spec("eqc: 1\\ninputs: {x: real}\\noutputs: {y: x}")
    >>> load_dataset(spec, {"X": ["0,5", "2"], "y": [1.0, 4.0]}).batch["x"].tolist()
    [0.5, 2.0]
    """
    _check_settings(spec)
    source = data_path(spec) if source is None else source
    path = find_data(source) if isinstance(source, str | Path) else None
    # In prediction, the units are those of the trained model, whatever the file.
    training = labels and trained_classes is None
    shipped = training and is_shipped(path)
    spec = spec.for_other_data() if training and not shipped else spec
    records = _records(spec, path, source)
    if infer and (sets := spec.inferred("elements")) and (elements := elements_among(Columns(spec, records))):
        spec = spec.redeclaring("sets", dict.fromkeys(sets, elements))
    if infer and training:
        spec = with_target_classes(Columns(spec, records, training))
    columns = Columns(spec, records, training)
    if shipped:
        columns.units = {**spec.example_units, **columns.units}
    if format_length and (length := columns.records.default_units.get("length")):
        columns.implied_units[POSITIONS] = length
    inputs = FileInputs(columns)
    found = FileLabels(inputs, trained_classes or {}) if labels else None
    class_names = found.class_names if found else {}
    usable = memory_limit(spec)

    def read() -> _Read:
        with closing(read_blocks(inputs, found)) as blocks:
            fitting = (block.fitting(spec.program, method, usable) if simulate else block for block in blocks)
            return _read(inputs, fitting, skip_invalid, consume, progress)

    options = labels, training, format_length, class_names, skip_invalid, simulate and (method, usable)
    arrays = read() if consume else shared(read, path, lambda: (reading_settings(columns), options))
    rows, batch, labelled, faults, digest, sought, notes = arrays
    columns.sought |= sought
    columns.notes += [note for note in notes if note not in columns.notes]
    columns.refuse_unused_settings()
    assumed = found.assumed_units if found and training else {}
    if is_other_file := assumed and spec.data.file and not (shipped or is_own_data(spec, path)):
        listed = ", ".join(f"{name} in {unit}" for name, unit in assumed.items())
        help = f"if the file's differ, say so, as with --set data.units.{next(iter(assumed))}=UNIT"
        columns.warn(f"the units are taken from the spec: {listed}", help, severity="note")
    dataset = Dataset(
        stored=Stored(batch, labelled.pop("targets", {}), labelled.pop("forces", {})),
        rows=rows,
        inputs=inputs,
        class_names=class_names,
        force_output=force_output(spec),
        units=columns.units,
        path=path,
        skipped=tuple(Skipped(row, columns.records.place(row), faults[row].cause) for row in sorted(faults)),
        notes=tuple(columns.notes),
        digest=digest,
        **labelled,
    )
    if is_other_file:
        refuse_unlikely_unit(dataset, assumed)
    refuse_contradicting_forces(dataset)
    return dataset


def memory_limit(spec: Spec) -> int:
    """The bytes that one sample's simulation may take."""
    return usable_bytes() if spec.data.memory_gb is None else round(spec.data.memory_gb * 1e9)


def _records(spec: Spec, path: Path | None, source: Any) -> Records:
    if source is None and spec.program.inputs:
        help = "give a file with --data, or as `file` in the spec's data section"
        raise EqcError(f"there is no data for '{spec.program.name}'", help=help)
    expected = Expected.by(spec)
    samples = [{}] if source is None else source
    if path:
        identity = path, sorted(expected.keys), expected.bare, expected.spatial, expected.graph
        records = shared(lambda: read_records(path, expected), path, lambda: identity)
    else:
        records = read_samples(samples, expected)
    if records.faults and len(records.faults) == records.count:
        raise _refusal(records, records.faults, skipping_helps=False)
    if not records.count:
        header = f" below its header ({', '.join(records.names)[:100]})" if records.delimiter else ""
        raise EqcError(f"{records.name} has no samples{header}")
    return records


def _read(
    inputs: FileInputs,
    blocks: Iterable[Block],
    skip_invalid: bool,
    consume: Callable[[Dataset], None] | None,
    progress: bool,
) -> _Read:
    records, graphs = inputs.columns.records, inputs.columns.spec.program.graphs
    rows: list[Array] = []
    faults: dict[int, Invalid] = {}
    stored, labelled, consumed, nodes, salts = Stack(), Stack(), 0, 0, 0
    sought, notes = set[str](), list[Diagnostic]()
    is_shown = progress and records.count > ROWS_IN_A_PART
    with bar("predict" if consume else "read", records.count, 0, "sample", is_shown) as line:
        for block in blocks:
            faults |= block.faults
            if faults and not skip_invalid:
                raise _refusal(records, faults, skipping_helps=len(faults) < records.count)
            sought |= block.sought
            notes += [note for note in block.notes if note not in notes]
            salts += block.disconnected
            if len(block.rows):
                rows.append(block.rows)
                stored.append(block.inputs)
                labelled.append(block.labels)
                nodes += sum(block.inputs[name]["nodes"][PRESENT].lengths.sum() for name in graphs)
            if consume and (waiting := sum(map(len, rows[consumed:]))):
                left = records.count - sum(map(len, rows)) - len(faults)
                # Repeats fill each part's last chunks, so a short last part would waste the most.
                is_full = waiting >= ROWS_IN_A_PART and 2 * left >= ROWS_IN_A_PART
                if not left or is_full or nodes >= _NODES_IN_A_PART:
                    part, parts = (
                        np.concatenate(rows[consumed:]),
                        1 + left // waiting if left or consumed else 0,
                    )
                    consume(Dataset(Stored(stored.joined(), {}, {}), part, inputs, parts_left=parts))
                    stored, consumed, nodes = Stack(), len(rows), 0
            line.update(len(block.rows) + len(block.faults))
    if not rows:
        raise _refusal(records, faults, skipping_helps=False)
    if salts:
        title = f"{records.name}: {salts:,} of the molecules are salts or mixtures: disconnected graphs"
        notes.append(Diagnostic(title, severity="warning"))
    arrays = stored.joined(), labelled.joined()
    return _Read(np.concatenate(rows), *arrays, faults, _digest(*arrays), sought, notes)


def _refusal(records: Records, faults: Mapping[int, Invalid], skipping_helps: bool) -> EqcError:
    first, *others = sorted(faults)
    notes = [f"also {records.place(row)}: {faults[row].cause}" for row in others[:_FAULTS_SHOWN]]
    notes += ["and more"] if others[_FAULTS_SHOWN:] else []
    if skipping_helps:
        notes.append(f"--skip-invalid goes on without such {'rows' if records.noun == 'row' else 'samples'}")
    fault = faults[first]
    return EqcError(f"{records.place(first)}: {fault.cause}", help=fault.help, notes=tuple(notes))


def _check_settings(spec: Spec) -> None:
    program, data = spec.program, spec.data
    positions = [given.name for given in position_inputs(program)]
    features = [feature.name for graph in program.graphs.values() for feature in graph.nodes]
    special = [FORCES, STRESS, VIRIAL, "split", POSITIONS, "numbers"]
    allowed: dict[str, Sequence[str]] = {
        "columns": [*program.inputs, *features, *program.outputs, *data.classes, *special],
        "units": [*program.outputs, "length", FORCES],
        "elements": [*positions, *program.graphs],
        "attached": positions,
    }
    for setting, known in allowed.items():
        for name in getattr(data, setting):
            if name not in known:
                span, listed = spec.locate("data", setting, name), ", ".join(known) or "nothing in this spec"
                help = did_you_mean(name, known) or f"it can name: {listed}"
                raise EqcError(f"data.{setting} cannot name '{name}'", span, help=help)
    if data.cutoff and program.graphs and all(graph.cutoff for graph in program.graphs.values()):
        title = f"data.cutoff has no effect: '{next(iter(program.graphs))}' has a cutoff of its own"
        raise EqcError(
            title, spec.locate("data", "cutoff"), help="set that one, or the constant that it names"
        )
    if not data.force_scale:
        help = "to leave the forces out, use --set data.columns.forces=false"
        raise EqcError("data.force_scale cannot be zero", spec.locate("data", "force_scale"), help=help)
    if "length" in data.units:
        declared_size(spec, "length", "length")
    if FORCES in data.units and (output := force_output(spec)):
        declared_size(spec, FORCES, "force")
        declared_size(spec, output, "energy")


def _digest(*trees: Any) -> str:
    """Of the numbers that were read, so that it survives saving the file another way."""
    digest = hashlib.sha256()
    pending = list(enumerate(trees))
    while pending:
        name, tree = pending.pop()
        if isinstance(tree, Mapping):
            pending += sorted(tree.items(), key=lambda item: item[0])
        else:
            digest.update(f"{name}{tree.shape}".encode())
            for piece in tree.padded_pieces() if isinstance(tree, Ragged) else [tree]:
                digest.update(np.ascontiguousarray(piece).data)
    return digest.hexdigest()
