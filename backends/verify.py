"""Running an emitted module against eqc's own result."""

import runpy
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eqc.backends.smoke_case import SmokeCase
from eqc.circuit.reference import simulate
from eqc.diagnostics import EqcError
from eqc.interpret.tensor import Array
from eqc.ir.program import Program
from eqc.limits import TOLERANCE
from eqc.samples.decode import decode

_MOST_QUBITS, _MOST_GATES = 16, 20_000
# What runs a backend's output, where that is not the package of the same name.
_RUNNERS = {"qasm3": "qiskit_qasm3_import"}


class Agreement(NamedTuple):
    """`difference` is None if the module could not be run."""

    difference: float | None
    text: str


def verify(program: Program, backend: str, module: Path, case: SmokeCase) -> Agreement:
    package = _RUNNERS.get(backend, backend)
    try:
        sdk = import_module(package)
    except ImportError:
        return Agreement(None, f"not run: {package} is not installed (pip install 'eqc[{backend}]')")
    emitted, sample = runpy.run_path(str(module)), decode(program, case.encoded)
    if not case.is_defined:
        return Agreement(None, "not compared with eqc: the model is undefined at each random input tried")
    if case.qubits > _MOST_QUBITS or len(case.circuit) > _MOST_GATES:
        size = f"{case.qubits} qubits and {len(case.circuit):,} gates"
        return Agreement(None, f"loaded in {package}, but not compared with eqc: {size} would take too long")
    expected = simulate(program, case.params, case.encoded)
    found = (
        _imported(sdk, emitted, case.params, sample)
        if backend == "qasm3"
        else emitted["predict"](case.params, **sample)
    )
    difference = _largest_difference(found, expected)
    if not difference <= TOLERANCE:
        raise EqcError(
            f"{module} differs from eqc's own result by {difference:.1e}: do not use it",
            help="this is a fault in eqc, or in this version of the SDK; please report it with the spec",
        )
    return Agreement(
        difference, f"agrees with eqc to {difference:.1e} in {package}, at random weights and inputs"
    )


def _largest_difference(found: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """Relative where an output is larger than 1. An entry that is undefined on one side only gives NaN."""
    gaps = [0.0]
    for name, wanted in expected.items():
        given = np.asarray(found[name])
        if given.shape != wanted.shape:
            return np.inf
        alike = (given == wanted) | (np.isnan(given) & np.isnan(wanted))
        gaps += (np.abs(given[~alike] - wanted[~alike]) / np.maximum(1, np.abs(wanted[~alike]))).tolist()
    return float(np.max(gaps))


def _imported(importer: Any, emitted: Mapping[str, Any], params: Any, sample: Mapping[str, Any]) -> Any:
    from qiskit.quantum_info import SparsePauliOp, Statevector

    plan = emitted["BoundModel"](emitted["MODEL"], params, sample)
    state = Statevector(importer.parse(emitted["circuit"](params, **sample)))

    def expectation(observable: Any) -> float:
        terms = [("".join(dict(s).values()), list(dict(s)), weight) for weight, s in observable.terms()]
        return float(state.expectation_value(SparsePauliOp.from_sparse_list(terms, plan.qubits)).real)

    return plan.outputs([expectation(observable) for observable in plan.observables])
