"""The entry points of the analyses: each chooses a sample, from what the user gives, and looks at it."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eqc.analysis.draw import Diagram, diagram, figure
from eqc.analysis.instance import NODES, LabelledInstance, random_instance
from eqc.analysis.summary import summarise
from eqc.analysis.variance import InputDistribution, Variance, gradient_variance, random_inputs
from eqc.data.readers.formats import names_data
from eqc.data.sources import inputs_of
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.files import Destination
from eqc.frontend.load import Spec, load_spec
from eqc.portable.arrays import Array
from eqc.samples.decode import unpadded
from eqc.samples.encode import as_batch
from eqc.samples.weights import checked_weights, initial_weights

if TYPE_CHECKING:
    from eqc.data.dataset import Dataset

SizeRow = tuple[int, Variance | EqcError]

IMAGES = (".png", ".svg", ".pdf")
_SHOWN_GATES, _SHOWN_QUBITS = 500, 32
"""A notebook shows no larger circuit unasked."""
_CELL = 'style="text-align: left"'


def instance_of(
    spec: Spec, sample: Any = None, *, nodes: int | None = None, row: int | None = None
) -> LabelledInstance:
    """`sample` is one sample, a list of dicts or a data file. Without one, a random sample stands in."""
    if dataset := _dataset(spec, sample, nodes, row or 0):
        return LabelledInstance(spec.program, {}, unpadded(spec.program, dataset.stored.inputs, 0))
    return random_instance(spec.program, NODES if nodes is None else nodes)


def inputs_for(
    spec: Spec, sample: Any = None, *, nodes: int | None = None, row: int | None = None
) -> InputDistribution:
    """As `instance_of`, but data without a `row` gives all its samples, and random ones are many."""
    if not (dataset := _dataset(spec, sample, nodes, row)):
        return random_inputs(instance_of(spec, nodes=nodes))
    file = _file(sample)
    if len(dataset) > 1:
        description = f"the {len(dataset):,} samples " + (f"of {file}" if file else "given")
        return InputDistribution(spec.program, dataset.batch, description, dataset.place)
    where = dataset.place(0) if file else "the sample given"
    batch = as_batch(unpadded(spec.program, dataset.stored.inputs, 0))
    return InputDistribution(spec.program, batch, where, lambda _: where)


def _file(sample: Any) -> Path | None:
    is_name = isinstance(sample, Path) or (isinstance(sample, str) and names_data(sample))
    return Path(sample) if is_name else None


def _dataset(spec: Spec, sample: Any, nodes: int | None, row: int | None) -> "Dataset | None":
    if nodes is not None and (sample is not None or not spec.program.graphs):
        raise EqcError("a number of nodes is for a model with a graph input, when no sample is given")
    if sample is None:
        return None
    from eqc.data.load import load_dataset

    several = isinstance(sample, list) and all(isinstance(each, Mapping) for each in sample)
    source = _file(sample) or (sample if several else [sample])
    return load_dataset(spec, source, labels=False, simulate=False, row=row)


def draw(
    spec: Spec,
    sample: Any = None,
    params: Mapping[str, Array] | None = None,
    *,
    angles: bool = True,
    output: str | Path | None = None,
    force: bool = False,
    width: int | None = None,
    **which: Any,
) -> Diagram:
    """At the initial weights, unless others are given. `output` gets an image or text, as its suffix says."""
    path = Path(output or "")
    if output and path.suffix.lower() not in (*IMAGES, ".txt"):
        raise EqcError(f"{path} does not end in {', '.join(IMAGES)} or .txt")
    if width and path.suffix.lower() in IMAGES:
        raise EqcError("a width is for text, and an image is not folded")
    destination = Destination(path, force, inputs_of(spec, _file(sample))) if output else None
    weights = initial_weights(spec.program) if params is None else checked_weights(spec.program, params)
    drawn = diagram(instance_of(spec, sample, **which), weights, angles=angles)
    if destination:
        with destination.draft() as draft:
            if path.suffix.lower() in IMAGES:
                figure(drawn).savefig(draft, format=path.suffix[1:].lower())
            else:
                draft.write_text((drawn.text(width) if width else drawn.text()) + "\n", encoding="utf-8")
    return drawn


def variance_by_size(
    spec: str | Path,
    name: str,
    sizes: Sequence[int],
    overrides: Mapping[str, Any],
    which: Mapping[str, Any],
    settings: EngineSettings,
    **options: Any,
) -> Iterator[SizeRow]:
    """The gradient variance for each value of a constant, or of `nodes`, the size of a random graph.

    `which` has the keywords of `inputs_for`. A size that fails has its error, and the others go on.
    """
    given = load_spec(spec, overrides)
    for size in dict.fromkeys(sizes):
        try:
            if name == "nodes" and given.program.graphs and name not in given.program.constants:
                inputs = inputs_for(given, **{**which, "nodes": size})
            else:
                inputs = inputs_for(load_spec(spec, {**overrides, name: size}), **which)
            yield size, gradient_variance(settings, inputs, **options)
        except EqcError as error:
            yield size, error


def model_html(spec: Spec) -> str:
    instance = random_instance(spec.program)
    info = summarise(instance)
    rows = "".join(
        f"<tr><th {_CELL}>{name}</th><td {_CELL}>{escape(value)}</td></tr>"
        for name, value in info.rows().items()
    )
    folded = {spec.source.name: f"<pre>{escape(spec.source.text)}</pre>"}
    qubits = info.qubits + sum(called.qubits for called in info.circuits.values())
    gates = sum(info.gates.values()) + sum(sum(called.gates.values()) for called in info.circuits.values())
    if 0 < qubits <= _SHOWN_QUBITS and gates <= _SHOWN_GATES:
        folded["circuit"] = diagram(instance, initial_weights(spec.program), angles=False)._repr_html_()
    details = "".join(
        f"<details><summary>{escape(name)}</summary>{body}</details>" for name, body in folded.items()
    )
    return f"<div><table>{rows}</table>{details}</div>"
