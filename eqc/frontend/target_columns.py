"""`data.targets`: the columns that a model is to predict, whatever they are called.

An output over the set that `data.infer` measures by `targets` becomes a define. Each column then gets an
output of its own, which reads one entry of it, or an entry for each of three or more classes. In a spec
without such a set, the columns are the labels of its outputs as they stand.
"""

import re
from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple

from eqc.diagnostics import EqcError, Span
from eqc.frontend.compose import declared_name, moved, redeclared
from eqc.frontend.schema import DataSection, TrainSection
from eqc.frontend.tree import MapTree, entries, follow

_LONGEST_NAME = 40


class Targeted(NamedTuple):
    """A spec's parts with its targets in place. Settings that named a column now name its output."""

    tree: MapTree
    data: DataSection
    train: TrainSection
    headings: dict[str, str]
    """The column of each output that is a target."""


def targeted(tree: MapTree, data: DataSection, train: TrainSection) -> Targeted:
    if not data.targets:
        return Targeted(tree, data, train, {})
    span = follow(tree, ("data", "targets"))[1].span
    if twice := [column for column in data.targets if data.targets.count(column) > 1]:
        raise EqcError(f"the target '{twice[0]}' is given twice", span)
    columns: dict[str, Any] = dict(data.columns)
    if items := target_set(data):
        tree, headings = _expanded(tree, data, items)
        # A run's spec may be trained again on other targets.
        classes = {column: listed for column, listed in data.classes.items() if column in data.targets}
        data = data.model_copy(update={"classes": classes})
    else:
        outputs = [declared_name(key.text) for key, _ in entries(tree.get("outputs"))]
        headings = _matched(outputs, data, span)
        columns |= {name: False for name in outputs if name not in headings and not data.classes}
    names = {column: name for name, column in headings.items()}

    def by_output(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(key, key): value for key, value in settings.items()}

    remapped = {name: columns.pop(column, column) for column, name in names.items()}
    reading = {"columns": columns | remapped, "classes": by_output(data.classes)}
    loss = train.loss if isinstance(train.loss, str) else by_output(train.loss)
    return Targeted(
        tree,
        data.model_copy(update=reading | {"units": by_output(data.units)}),
        train.model_copy(update={"loss": loss, "loss_weights": by_output(train.loss_weights)}),
        headings,
    )


def target_set(data: DataSection) -> str | None:
    return next((name for name, measure in data.infer.items() if measure == "targets"), None)


def scored_classes(classes: list[str | int]) -> list[str]:
    """The classes that have an entry of the set. Of two, only the second needs one."""
    return [str(label) for label in (classes[1:] if len(classes) == 2 else classes)]


def _expanded(tree: MapTree, data: DataSection, items: str) -> tuple[MapTree, dict[str, str]]:
    over_targets = re.compile(rf"\w+\s*\[\s*(\w+\s+in\s+)?{re.escape(items)}\s*\]")
    headers = [key.text for key, _ in entries(tree.get("outputs")) if over_targets.fullmatch(key.text)]
    if len(headers) != 1:
        title = f"exactly one output must have an entry for each '{items}', and no other axis"
        span = follow(tree, ("data", "infer", items))[1].span
        raise EqcError(title, span, help=f"declare it as in 'y[t in {items}]'")
    family, position = declared_name(headers[0]), count()
    taken = {declared_name(key.text) for _, section in tree.entries for key, _ in entries(section)}
    headings, outputs = dict[str, str](), dict[str, str]()
    for column in data.targets:
        # Emitted code uses the name, so it must be an identifier.
        stem = "_".join([family, *re.findall(r"[A-Za-z0-9]+", column[:_LONGEST_NAME])])
        name = next(
            name for k in count() if (name := f"{stem}_{k}" if k else stem) not in {*taken, *headings}
        )
        width = len(scored_classes(data.classes.get(column, []))) or 1
        read = ", ".join(f"{family}[{next(position)}]" for _ in range(width))
        headings[name] = column
        outputs |= {name: f'"{read}"'} if width == 1 else {f"{name}[{width}]": f'"[{read}]"'}
    tree = redeclared(moved(tree, headers[0], "outputs", "define"), "outputs", outputs)
    return redeclared(tree, "sets", {items: next(position)}), headings


def _matched(outputs: list[str], data: DataSection, span: Span) -> dict[str, str]:
    """A column that is named like an output is that output's. The others go to the other outputs in order."""
    others = [column for column in data.targets if column not in outputs]
    free = [name for name in outputs if name not in data.targets and data.columns.get(name) is not False]
    if others and len(others) != len(free):
        raise EqcError(
            f"the targets {', '.join(map(repr, others))} do not pair up with the spec's outputs",
            span,
            f"the outputs are: {', '.join(outputs) or 'none'}",
            "give a target for each output in order, or name one with --set data.columns.OUTPUT=COLUMN",
        )
    return {name: name for name in outputs if name in data.targets} | dict(zip(free, others, strict=False))
