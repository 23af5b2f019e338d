"""Faults that depend on a sample, which traced code could not report."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError
from eqc.interpret.integers import DIVISIONS
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis
from eqc.ir.expressions import Call, Position
from eqc.ir.program import Graph, Program
from eqc.samples.dry_run import dry_run
from eqc.samples.encode import SAMPLES, SampleError, select

_ROWS_AT_ONCE = 512


def has_data_lookups(program: Program) -> bool:
    """Whether a sample could send an index out of range, or a division of whole numbers astray."""
    nodes = program.nodes()
    is_discrete = any(isinstance(given, Graph) or given.values for given in program.inputs.values())
    return any(
        (isinstance(node, Position) and node.from_data)
        or (is_discrete and isinstance(node, Call) and node.function in DIVISIONS)
        for node in nodes
    )


def check_lookups(program: Program, batch: Mapping[str, Any]) -> None:
    """Raise SampleError for the first sample that has such a fault."""
    rows = np.arange(len(batch[SAMPLES]))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        chunk = rows[start : start + _ROWS_AT_ONCE]
        if _fault(program, select(batch, chunk)):
            for row in chunk:
                if error := _fault(program, select(batch, [row])):
                    found = error.diagnostic
                    raise SampleError(int(row), f"{found.title} at {found.span}: {found.label}".rstrip(": "))


def _fault(program: Program, batch: Mapping[str, Any]) -> EqcError | None:
    weights = {name: np.ones(param.shape) for name, param in program.params.items()}
    try:
        dry_run(Scope(program, weights, batch, Axis("sample", len(batch[SAMPLES]))))
    except EqcError as error:
        return error
    return None
