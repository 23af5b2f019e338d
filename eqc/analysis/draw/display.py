"""A model as HTML, for notebooks."""

from html import escape

from eqc.analysis.draw.diagram import diagram
from eqc.analysis.instance import random_instance
from eqc.analysis.summary import summarise
from eqc.frontend.load import Spec
from eqc.samples.weights import initial_weights

_MOST_GATES, _MOST_QUBITS = 500, 32
_CELL = 'style="text-align: left"'


def model_html(spec: Spec) -> str:
    instance = random_instance(spec.program)
    info = summarise(instance)
    rows = "".join(
        f"<tr><th {_CELL}>{name}</th><td {_CELL}>{escape(value)}</td></tr>"
        for name, value in info.rows().items()
    )
    folded = {spec.source.name: f"<pre>{escape(spec.source.text)}</pre>"}
    if 0 < info.qubits <= _MOST_QUBITS and sum(info.gates.values()) <= _MOST_GATES:
        folded["circuit"] = diagram(instance, initial_weights(spec.program), angles=False)._repr_html_()
    details = "".join(
        f"<details><summary>{escape(name)}</summary>{body}</details>" for name, body in folded.items()
    )
    return f"<div><table>{rows}</table>{details}</div>"
