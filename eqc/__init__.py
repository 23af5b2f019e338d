"""A compiler for equivariant quantum machine-learning models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eqc.api.checking_circuits import check_circuit as check_circuit
    from eqc.api.model import Model as Model
    from eqc.api.model import Run as Run
    from eqc.api.model import load as load
    from eqc.api.model import load_run as load_run
    from eqc.api.model import loads as loads
    from eqc.diagnostics import EqcError as EqcError
    from eqc.train.cluster import cluster as cluster
    from eqc.train.sweep import sweep as sweep

# Each name is imported on first use, so that a command loads only what it needs.
_HOMES = {
    "EqcError": "eqc.diagnostics",
    "Model": "eqc.api.model",
    "Run": "eqc.api.model",
    "load_run": "eqc.api.model",
    "sweep": "eqc.train.sweep",
    "cluster": "eqc.train.cluster",
    "check_circuit": "eqc.api.checking_circuits",
    "load": "eqc.api.model",
    "loads": "eqc.api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'eqc' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
