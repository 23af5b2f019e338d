"""One spec laid over another: `extends`, and `--set`."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from eqc.diagnostics import EqcError, Source, Span, did_you_mean
from eqc.frontend.read_yaml import read_yaml
from eqc.frontend.schema import DataSection, Section, TrainSection
from eqc.frontend.tree import MapTree, Scalar, Tree, entries, is_null

OVERRIDES = "--set"
"""The name of the source that an override is in."""
_SETTINGS: dict[str, type[Section]] = {"data": DataSection, "train": TrainSection}
_REPLACED = ("state", "circuit")


def extended(base: MapTree, child: MapTree) -> MapTree:
    """Sections merge entry by entry, and `data` and `train` at every depth; `null` removes an entry."""
    merged = {key.text: (key, value) for key, value in child.entries if key.text in ("eqc", "name")}
    merged |= {key.text: (key, value) for key, value in base.entries if key.text != "name"}
    for key, value in child.entries:
        below = None if key.text in _REPLACED else base.get(key.text)
        merged[key.text] = key, _merged(below, value, deep=key.text in _SETTINGS)
    del merged["extends"]
    return MapTree(tuple(merged.values()), child.span)


def _merged(base: Tree | None, over: Tree, deep: bool) -> Tree:
    if not isinstance(base, MapTree) or not isinstance(over, MapTree):
        return over
    identify = str if deep else declared_name
    merged = {identify(key.text): (key, value) for key, value in base.entries}
    replaced = set()
    for key, value in over.entries:
        name = identify(key.text)
        if name in replaced:
            raise EqcError(f"'{name}' is declared twice", key.span)
        replaced.add(name)
        if is_null(value) and name in merged:
            del merged[name]
        else:
            merged[name] = key, _merged(base.get(name), value, deep) if deep else value
    return MapTree(tuple(merged.values()), over.span)


def declared_name(header: str) -> str:
    return re.split(r"[\s(\[]", header, maxsplit=1)[0]


def overridden(spec: MapTree, overrides: Mapping[str, Any]) -> MapTree:
    """A plain name sets a constant, and a dotted path reaches into `data` or `train`."""
    constants = [key.text for key, _ in entries(spec.get("constants"))]
    for name, value in overrides.items():
        path = name.split(".") if "." in name else ["constants", name]
        if path[0] not in _SETTINGS and name.removeprefix("constants.") not in constants:
            listed = (
                f"the constants are: {', '.join(constants)}" if constants else "the spec has no constants"
            )
            help = did_you_mean(name, constants) or f"{listed}; dotted paths reach 'data' and 'train'"
            for section, model in _SETTINGS.items():
                help = f"did you mean '{section}.{name}'?" if name in model.model_fields else help
            raise EqcError(f"there is no constant '{name}' to set", help=help)
        spec = _patched(spec, path, name, value)
    return spec


def redeclared(spec: MapTree, section: str, values: Mapping[str, Any]) -> MapTree:
    """The spec with other values for these entries of a section."""
    for name, value in values.items():
        spec = _patched(spec, [section, name], name, value)
    return spec


def moved(spec: MapTree, header: str, source: str, destination: str) -> MapTree:
    """The spec with one entry moved to another section."""
    entry = next(entry for entry in entries(spec.get(source)) if entry[0].text == header)
    sections = {key.text: (key, value) for key, value in spec.entries}
    for name, kept in (
        (source, [other for other in entries(spec.get(source)) if other is not entry]),
        (destination, [*entries(spec.get(destination)), entry]),
    ):
        key, value = sections.get(name, (Scalar(name, name, spec.span), spec))
        sections[name] = key, MapTree(tuple(kept), value.span)
    return MapTree(tuple(sections.values()), spec.span)


def _patched(spec: MapTree, path: list[str], name: str, value: Any) -> MapTree:
    """The spec with a value at that path. Errors in it point at the text `name=value`."""
    text = value if isinstance(value, str) else json.dumps(value, default=_as_json, ensure_ascii=False)
    source = Source(OVERRIDES, f"{name}={text}")
    tree, span = read_yaml(source, len(name) + 1), Span(source, 0, len(name))
    if is_null(tree) and path[0] == "constants":
        raise EqcError(f"'{name}' needs a value", span)
    for step in reversed(path):
        tree = MapTree(((Scalar(step, step, span), tree),), span)
    return MapTree(entries(_merged(spec, tree, deep=True)), spec.span)


def _as_json(value: Any) -> Any:
    return np.asarray(value).tolist() if hasattr(value, "dtype") else str(value)
