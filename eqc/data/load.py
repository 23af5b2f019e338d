"""From a file, or samples in Python, to a Dataset."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from eqc.chem.forces import FORCES, STRESS, position_inputs
from eqc.chem.units import declared_size
from eqc.data.assumed_units import refuse_unlikely_unit
from eqc.data.blocks import read_blocks
from eqc.data.classes import with_target_classes
from eqc.data.columns import Columns
from eqc.data.dataset import Dataset, Skipped, Stored
from eqc.data.forces import force_output, refuse_contradicting_forces
from eqc.data.frames import elements_among
from eqc.data.inputs import FileInputs
from eqc.data.joining import Joined, Parts, join, refusal
from eqc.data.labels import FileLabels
from eqc.data.names import Expected
from eqc.data.readers.formats import read_records
from eqc.data.readers.objects import read_samples
from eqc.data.records import POSITIONS, Records
from eqc.data.sharing import reading_settings, shared
from eqc.data.sources import data_path, find_data, from_anywhere, is_own_data, is_shipped
from eqc.data.stress import VIRIAL
from eqc.diagnostics import EqcError, did_you_mean
from eqc.engine.memory import usable_bytes
from eqc.frontend.load import Spec
from eqc.samples.stacking import Stack

DataSource = str | Path | Iterable[Any] | Mapping[str, Any] | None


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
    row: int | None = None,
) -> Dataset:
    """Read a file, samples from Python or, by default, the spec's `data.file`.

    Without `labels`, only inputs are read. Without `simulate`, samples that are too large for `method` load.
    With `format_length`, the ångströms of XYZ, SDF and ASE are converted to the spec's unit of length.
    With `infer`, the data set's `spec` has the file's elements and classes, where its `data.infer` asks.
    With `trained_classes`, even none, labels are for a trained model: in its units, and any may be absent.
    `consume` is given the inputs a part at a time, and the data set then keeps none of them.
    With `progress`, a file of several such parts has a bar. With `row`, only that record becomes a sample.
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
    if row is not None and not 0 <= row < records.count:
        raise EqcError(f"there is no row {row}", help=f"the rows are 0 to {records.count - 1}")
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

    def read() -> Joined:
        with closing(read_blocks(inputs, found, row)) as blocks:
            fitting = (block.fitting(spec.program, method, usable) if simulate else block for block in blocks)
            stack = Parts(inputs, consume) if consume else Stack()
            # A faulty `row` then leaves nothing, which is refused without the advice to skip it.
            return join(records, fitting, stack, skip_invalid or row is not None, progress)

    options = labels, training, format_length, class_names, skip_invalid, simulate and (method, usable), row
    joined = read() if consume else shared(read, path, lambda: (reading_settings(columns), options))
    arrays, faults, sought, notes, digest = joined
    columns.sought |= sought
    columns.notes += [note for note in notes if note not in columns.notes]
    columns.refuse_unused_settings()
    assumed = found.assumed_units if found and training else {}
    if is_other_file := assumed and spec.data.file and not (shipped or is_own_data(spec, path)):
        listed = ", ".join(f"{name} in {unit}" for name, unit in assumed.items())
        help = f"if the file's differ, say so, as with --set data.units.{next(iter(assumed))}=UNIT"
        columns.warn(f"the units are taken from the spec: {listed}", help, severity="note")
    targets, forces = (arrays["labels"].pop(name, {}) for name in ("targets", "forces"))
    dataset = Dataset(
        stored=Stored(arrays["inputs"], targets, forces, arrays["extents"]),
        rows=arrays["rows"],
        inputs=inputs,
        class_names=class_names,
        force_output=force_output(spec),
        units=columns.units,
        path=path,
        skipped=tuple(Skipped(k, columns.records.place(k), faults[k].cause) for k in sorted(faults)),
        notes=tuple(columns.notes),
        digest=digest,
        **arrays["labels"],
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
        identity = from_anywhere(path), sorted(expected.keys), expected.bare, expected.spatial, expected.graph
        records = shared(lambda: read_records(path, expected), path, lambda: identity)
    else:
        records = read_samples(samples, expected)
    if records.faults and len(records.faults) == records.count:
        raise refusal(records, records.faults, skipping_helps=False)
    if not records.count:
        header = f" below its header ({', '.join(records.names)[:100]})" if records.delimiter else ""
        raise EqcError(f"{records.name} has no samples{header}")
    return records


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
