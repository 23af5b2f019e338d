"""One module per SDK, which turns a `BoundModel` into that SDK's circuits, and runs them.

To add a backend, write its module here and give it an entry in TARGETS. The module defines:

    circuit(model, /, params, *, prune, **inputs)
    symbolic(model, /, **inputs)
    predict(model, /, params, *, ..., **inputs)    if the SDK runs circuits
    ExactState(gates, qubits)                      likewise, with `expectation` and `distribution`

An emitted model.py gets a copy of these functions, with its own MODEL for `model`, and of all that they
reach. So a target imports only its SDK, NumPy and `eqc.portable`, and passes `model` on as a first argument.
"""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from eqc.diagnostics import EqcError


class CompileTarget(NamedTuple):
    title: str
    is_sdk: bool = True
    """Whether a package of the target's name runs its circuits."""
    traced: bool = False
    """Whether autodiff libraries trace it."""


TARGETS = {
    "pennylane": CompileTarget("PennyLane", traced=True),
    "cirq": CompileTarget("Cirq"),
    "qiskit": CompileTarget("Qiskit"),
    "qasm3": CompileTarget("OpenQASM 3", is_sdk=False),
}
SDKS = tuple(name for name, target in TARGETS.items() if target.is_sdk)
BACKENDS = (*TARGETS, "jax")
"""What `eqc compile` writes. The module for JAX only calls eqc's own engine."""


def sdk_target(name: str) -> ModuleType:
    """The module of a target that runs circuits. This imports its SDK."""
    if name not in SDKS:
        raise EqcError(f"'{name}' cannot run circuits", help=f"the SDKs are {', '.join(SDKS)}")
    try:
        return import_module(f"{__name__}.{name}")
    except ImportError:
        raise EqcError(f"{name} is not installed", help=f"pip install 'eqc[{name}]'") from None
