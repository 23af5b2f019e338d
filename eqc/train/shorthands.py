"""The options of training that are short for a spec's settings."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.train.trained import TrainedModel


def with_shorthands(
    spec: Spec,
    target: str | Sequence[str] = (),
    split: str | None = None,
    group: str | None = None,
    patience: int | None = None,
    init: str | Path | TrainedModel | None = None,
    **others: Any,
) -> tuple[Spec, dict[str, Any]]:
    """The spec with the settings that these options are short for, and the other options."""
    if isinstance(init, TrainedModel) and not (init := init.path):
        raise EqcError("the run to start from has no folder", help="train it with an `output`")
    given = {
        "data.targets": [target] if isinstance(target, str) else list(target) or None,
        "train.split.by": split,
        "train.split.group": group,
        "train.patience": patience,
        "train.init": init and str(Path(init).expanduser().resolve()),
    }
    settings = {name: json.dumps(x, ensure_ascii=False) for name, x in given.items() if x is not None}
    return spec.setting(settings), others
