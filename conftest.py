"""Doctests are collected from eqc/, where some modules import an SDK that may not be installed."""

from importlib.util import find_spec

_MODULES = {
    "cirq": "*/cirq.py",
    "pennylane": "*/pennylane.py",
    "qiskit": "*/qiskit.py",
    "qiskit_aer": "execution/devices.py",
}
collect_ignore_glob = [f"eqc/backends/{path}" for sdk, path in _MODULES.items() if not find_spec(sdk)]
