"""Settings for all tests. Doctests are collected from eqc/, where a module may need an SDK that is absent."""

import gc
from importlib.util import find_spec

_MODULES = {
    "cirq": "*/cirq.py",
    "pennylane": "*/pennylane.py",
    "qiskit": "*/qiskit.py",
    "qiskit_aer": "execution/devices.py",
}
collect_ignore_glob = [f"eqc/backends/{path}" for sdk, path in _MODULES.items() if not find_spec(sdk)]

# With three SDKs and JAX loaded, searching their objects for cycles took a tenth of the time.
gc.set_threshold(10_000)


def pytest_collection_finish():
    gc.freeze()
