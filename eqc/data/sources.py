"""The files that a command reads, which no output may replace."""

from contextlib import suppress
from pathlib import Path

from eqc.data.locate import data_path, find_data
from eqc.data.readers.formats import source_files
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.frontend.sources import spec_files


def inputs_of(spec: Spec, *given: object) -> dict[Path, str]:
    """The spec's file, its bases and its training data, and whichever of `given` name data files."""
    inputs = spec_files(spec)
    with suppress(EqcError):  # A file that is not there needs no protection.
        if own := data_path(spec):
            inputs |= dict.fromkeys(source_files(own), "the training data")
    for source in given:
        with suppress(EqcError):
            if isinstance(source, str | Path):
                inputs |= dict.fromkeys(source_files(find_data(source)), "the input")
    return inputs
