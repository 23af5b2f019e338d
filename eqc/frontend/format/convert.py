"""A spec rewritten in either spelling, with its comments, and only if it is still the same model."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from eqc.diagnostics import EqcError, Source
from eqc.frontend.format.eqc import to_eqc
from eqc.frontend.format.yaml import to_yaml
from eqc.frontend.load import Spec, build_spec, read_tree

Spelling = Literal["yaml", "eqc"]


def spelling_of(name: str | Path) -> Spelling:
    return "eqc" if str(name).lower().endswith(".eqc") else "yaml"


def formatted(source: Source, spelling: Spelling) -> str:
    """The file's own text in a spelling. What it extends stays in the other file.

    >>> print(formatted(Source("spec.yaml", "eqc: 1\\nconstants:\\n  n: 4  # sites"), "eqc"), end="")
    eqc 1
    const n = 4  # sites
    """
    original, tree = build_spec(source), read_tree(source)
    text = to_eqc(tree) if spelling == "eqc" else to_yaml(tree)
    # Read beside the original, the result finds the same files.
    require_same(original, Source(str(Path(source.name).with_suffix(f".{spelling}")), text))
    return text


def require_same(original: Spec, rewritten: Source) -> None:
    """Refuse a text that does not load to the same model and settings."""
    title = f"{original.source.name} cannot be written as {rewritten.name} without changing it"
    try:
        result = build_spec(rewritten)
    except EqcError as error:
        raise EqcError(title, label=error.diagnostic.title, help=error.diagnostic.help) from None
    # A model with no name of its own takes its file's.
    parts = {
        "the model": replace(result.program, name=original.program.name) == original.program,
        "'data'": result.data == original.data,
        "'train'": result.train == original.train,
    }
    for part, is_same in parts.items():
        if not is_same:
            raise EqcError(title, label=f"{part} would differ")
