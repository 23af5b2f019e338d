"""One module per SDK, which writes a model's gates as that SDK's circuits, and runs them.

To add a backend, write its module here and give it an entry in TARGETS. The module defines:

    circuit(model, /, params, *, prune, **inputs)
    symbolic(model, /, **inputs)
    measurer(..., shots, seed)                  if the SDK runs circuits: what runs sweeps as one job
    predict, predict_many, jacobian, cost       likewise: these hand that to `eqc.portable.batches`

An emitted model.py gets a copy of the functions that take `model`, with its own MODEL for that, and
runtime.py all that they reach. So a target imports only its SDK, NumPy, `eqc.portable` and its own helpers.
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
    if not isinstance(name, str):
        help = "to simulate a Qiskit device, give it as `noise`"
        raise EqcError(f"`backend` must be the name of an SDK here, not a {type(name).__name__}", help=help)
    if name not in SDKS:
        raise EqcError(f"'{name}' cannot run circuits", help=f"the SDKs are {', '.join(SDKS)}")
    try:
        return import_module(f"{__name__}.{name}")
    except ImportError:
        raise EqcError(f"{name} is not installed", help=f"pip install 'eqc[{name}]'") from None
