"""The files that a piece of work reads, which no output may replace."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from eqc.data.locate import data_path, find_data
from eqc.data.readers.formats import source_files
from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec
from eqc.frontend.tree import Mapping, Sequence, Tree


def inputs_of(spec: Spec, *given: object) -> dict[Path, str]:
    """The spec's file, its bases and its training data, and whichever of `given` name data files."""
    names = {spec.source.name, *_source_names(spec.tree)}
    inputs = dict.fromkeys(map(Path, names), "the spec, or a base of it")
    with suppress(EqcError):  # A file that is not there needs no protection.
        if own := data_path(spec):
            inputs |= dict.fromkeys(source_files(own), "the training data")
    for source in given:
        with suppress(EqcError):
            if isinstance(source, str | Path):
                inputs |= dict.fromkeys(source_files(find_data(source)), "the input")
    return inputs


def _source_names(tree: Tree) -> Iterator[str]:
    yield tree.span.source.name
    if isinstance(tree, Mapping):
        for key, value in tree.entries:
            yield key.span.source.name
            yield from _source_names(value)
    elif isinstance(tree, Sequence):
        for item in tree.items:
            yield from _source_names(item)
