"""The files that a spec was read from."""

from pathlib import Path

from eqc.frontend.load import Spec


def spec_files(spec: Spec) -> dict[Path, str]:
    return spec.files
