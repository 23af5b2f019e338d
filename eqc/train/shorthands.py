"""The options of training that are short for a spec's settings."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.train.trained import TrainedModel

_PRIMITIVES = ("estimator", "sampler", "transformer", "device")


def with_shorthands(
    spec: Spec,
    target: str | Sequence[str] = (),
    split: str | None = None,
    group: str | None = None,
    patience: int | None = None,
    init: str | Path | TrainedModel | None = None,
    backend: Any = None,
    noise: Any = None,
    shots: int | None = None,
    gradient: str | None = None,
    **others: Any,
) -> tuple[Spec, dict[str, Any]]:
    """The spec with the settings that these options are short for, and the other options.

    What no spec can hold, such as a sampler, becomes the option `own`.
    """
    own = {name: x for name in _PRIMITIVES if (x := others.pop(name, None)) is not None}
    if not isinstance(backend, str | None):
        own["backend"], backend = backend, "qiskit"
    if not isinstance(noise, str | Real | Mapping | None):
        own["noise"], noise = noise, None
    elif isinstance(noise, str):
        with suppress(ValueError):
            noise = float(noise)
    if "sampler" in own and backend not in (None, sdk := _sdk_of(own)):
        raise EqcError(f"your own sampler is for {sdk}, not for {backend}", help="leave `backend` out")
    if own:
        others["own"], backend = own, backend or _sdk_of(own)
    if isinstance(init, TrainedModel) and not (init := init.path):
        raise EqcError("the run to start from has no folder", help="train it with an `output`")
    given = {
        "data.targets": [target] if isinstance(target, str) else list(target) or None,
        "train.split.by": split,
        "train.split.group": group,
        "train.patience": patience,
        "train.init": init and str(Path(init).expanduser().resolve()),
        "train.backend": backend,
        "train.noise": noise,
        "train.shots": shots,
        "train.gradient": gradient,
    }
    quoted = {k: json.dumps(x, ensure_ascii=False) if isinstance(x, str) else x for k, x in given.items()}
    return spec.setting({name: x for name, x in quoted.items() if x is not None}), others


def refuse_own(options: Mapping[str, Any]) -> None:
    """For runs that other processes train, from the spec's text alone."""
    if own := options.get("own"):
        raise EqcError(f"your own {min(own)} can serve only a single run", help="train the runs one by one")


def _sdk_of(own: Mapping[str, Any]) -> str:
    """Cirq's samplers and Qiskit's have one option, but only Cirq's run sweeps."""
    is_cirq = "transformer" in own or hasattr(own.get("sampler"), "run_sweep")
    return "pennylane" if "device" in own else "cirq" if is_cirq else "qiskit"
