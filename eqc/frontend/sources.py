"""The files that a spec was read from."""

from collections.abc import Iterator
from pathlib import Path

from eqc.frontend.load import Spec
from eqc.frontend.tree import ListTree, MapTree, Tree


def spec_files(spec: Spec) -> dict[Path, str]:
    """The spec's file and its bases, as inputs that no output may replace."""
    names = {spec.source.name, *_source_names(spec.tree)}
    return dict.fromkeys(map(Path, names), "the spec, or a base of it")


def _source_names(tree: Tree) -> Iterator[str]:
    yield tree.span.source.name
    if isinstance(tree, MapTree):
        for key, value in tree.entries:
            yield key.span.source.name
            yield from _source_names(value)
    elif isinstance(tree, ListTree):
        for item in tree.items:
            yield from _source_names(item)
