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
from eqc.limits import TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.decode import decode

_MOST_QUBITS, _MOST_GATES = 16, 20_000
# What runs a backend's output, where that is not the package of the same name.
_RUNNERS = {"qasm3": "qiskit_qasm3_import"}


class Agreement(NamedTuple):
    """`difference` is None if the module could not be run."""

    difference: float | None
    text: str


def verify(module: Path, backend: str, case: SmokeCase) -> Agreement:
    """Run a written model.py on the case. It is an error if the reference simulator disagrees."""
    package = _RUNNERS.get(backend, backend)
    try:
        sdk = import_module(package)
    except ImportError:
        return Agreement(None, f"not run: {package} is not installed (pip install 'eqc[{backend}]')")
    emitted, sample = runpy.run_path(str(module)), decode(case.program, case.sample)
    if not case.is_defined:
        return Agreement(None, "not compared with eqc: the model is undefined at each random input tried")
    if case.qubits > _MOST_QUBITS or len(case.operations) > _MOST_GATES:
        size = f"{case.qubits} qubits and {len(case.operations):,} gates"
        return Agreement(None, f"loaded in {package}, but not compared with eqc: {size} would take too long")
    expected = simulate(case.program, case.weights, case.sample)
    found = (
        _from_qasm(sdk, emitted, case.weights, sample)
        if backend == "qasm3"
        else emitted["predict"](case.weights, **sample)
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


def _from_qasm(importer: Any, emitted: Mapping[str, Any], params: Any, sample: Mapping[str, Any]) -> Any:
    """The outputs, from the module's OpenQASM text as Qiskit reads it."""
    from qiskit.quantum_info import Statevector

    from eqc.backends.targets.qiskit import to_sparse_pauli

    bound = emitted["BoundModel"](emitted["MODEL"], params, sample)
    state = Statevector(importer.parse(emitted["circuit"](params, **sample)))
    return bound.outputs(
        [state.expectation_value(to_sparse_pauli(o, bound.qubits)).real for o in bound.observables]
    )
