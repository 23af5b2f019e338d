"""The keywords of `eqc.check_circuit` as a program. They go through the frontend as a spec in JSON."""

import json
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from eqc.diagnostics import EqcError
from eqc.frontend.load import parse_spec
from eqc.ir.program import Program


def claimed_program(name: str, sections: Mapping[str, Any], shapes: Mapping[str, Any]) -> Program:
    """A program with those sections of a spec, a table of weights for each shape in order, and no circuit."""
    symmetry, qubits = sections["symmetry"], sections["qubits"]
    if not isinstance(symmetry, Mapping) or not symmetry:
        raise EqcError("'symmetry' must be a dict with at least one claim, such as {'relabel': 'S(site)'}")
    # The user's names for weights need not be names in a spec.
    params = {f"weights_{k}{_dimensions(*entry)}": 0 for k, entry in enumerate(shapes.items())}
    spec = {"eqc": 1, **sections, "params": params, "outputs": {"unused": 0}}
    if isinstance(qubits, Integral):
        spec["qubits"] = f"q[{qubits}]"
    program = parse_spec(_as_json(spec), "<check_circuit>").program
    if not program.registers:
        raise EqcError("'qubits' must be a number, or registers such as 'q[site]'")
    if any(claim.outputs_only for claim in program.symmetries.values()):
        raise EqcError("a circuit has no outputs, so a claim cannot be 'on outputs'")
    return replace(program, name=name, outputs={})


def _dimensions(name: str, shape: Any) -> str:
    lengths = list(shape) if isinstance(shape, tuple | list) else [shape]
    # A name stands for a set or a constant.
    if not all(isinstance(n, str) or (isinstance(n, Integral) and int(n) > 0) for n in lengths):
        subject = f"params[{name!r}]" if name else "'params'"
        help = "the weights are drawn at random, so give a shape such as 24, (2, 3) or weights.shape"
        raise EqcError(f"{subject} is not a shape", help=help)
    return f"[{', '.join(map(str, lengths))}]" if lengths else ""


def _as_json(spec: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, range):
            return list(value)
        return dict(value) if isinstance(value, Mapping) else value.tolist()

    def is_empty(section: Any) -> bool:
        return section is None or (isinstance(section, Mapping) and not section)

    written = {key: section for key, section in spec.items() if not is_empty(section)}
    try:
        return json.dumps(written, indent=2, ensure_ascii=False, default=plain)
    except (TypeError, AttributeError) as error:
        help = "write them as in a spec, as in inputs={'x': 'real[site]'}"
        raise EqcError("the claims may hold only text, numbers, lists and dicts", help=help) from error
