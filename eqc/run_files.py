"""The names of the files in a run folder, and the format of its arrays."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

CHECKPOINT = "checkpoint.npz"
PARAMS = "params.npz"
METRICS = "metrics.json"
HISTORY = "history.csv"
LOSS_PLOT = "loss.png"
PARITY_PLOT = "parity.png"
SAMPLE_TABLE = "samples.csv"
SPLIT = "split.npz"
SPEC = "spec.yaml"
INFO = "run.json"
# INFO marks the folder as a run, so it is written first and removed last.
RUN_FILES = (CHECKPOINT, PARAMS, METRICS, HISTORY, LOSS_PLOT, PARITY_PLOT, SAMPLE_TABLE, SPLIT, SPEC, INFO)


def is_run(path: str | Path) -> bool:
    return Path(path, INFO).exists()


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    # np.savez takes names as keywords, and so cannot store a table called `file`.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w") as entry:
                np.lib.format.write_array(entry, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()
