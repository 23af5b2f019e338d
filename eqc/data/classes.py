"""Recognising a column of classes, such as 0 and 1, or `active` and `inactive`."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from unicodedata import normalize

from eqc.data.columns import Columns
from eqc.data.fields import Field, find_field
from eqc.data.records import is_blank
from eqc.frontend.load import Spec
from eqc.frontend.target_columns import target_set
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.samples.invalid import Invalid

_NEGATIVE = ("no", "n", "f", "false", "negative", "neg", "inactive", "absent", "fail", "low")
_NO_VALUE = {"na", "n/a", "#n/a", "none", "null", "nan", "inf"}
_MOST_CLASSES = 100
_FEWEST_REPEATS = 3
"""Two whole numbers other than 0 and 1 are classes only if each is seen about this often."""
_PRODUCTS = ("multiply", "inner", "dot", "matvec", "vecmat", "matmul")
_BOUNDED = ("sigmoid", "softmax", "tanh", "sin", "cos", "clip", "sign")


def two_classes(spec: Spec, output: str, field: Field) -> list[str] | None:
    """The classes in a column for an output that is one number, the negative one first, if it has just two.

    Zeros and ones are numbers too, and stay so if the spec names a loss, or its output cannot be a logit.
    """
    numbers, words = set[float](), dict[str, str]()
    for row, cell in enumerate(field.parts[0].cells):
        if is_blank(cell):
            continue
        try:
            numbers.add(field.number(row))
        except Invalid:
            if not isinstance(cell, str) or not cell.strip()[0].isalpha():
                return None
            words.setdefault(cell.strip().casefold(), str(cell).strip())
        if len(numbers) + len(words) > 2:
            return None
    if len(words) == 2 and _NO_VALUE.isdisjoint(words):
        return _negative_first(words)
    loss, program = spec.train.loss, spec.program
    is_open = not (isinstance(loss, str) or output in loss or spec.data.loose_columns)
    is_logit = (
        is_open and numbers == {0, 1} and _has_free_factor(program.defines, program.outputs[output].value)
    )
    return ["0", "1"] if is_logit else None


def with_target_classes(columns: Columns) -> Spec:
    """The spec with `data.classes` for those of its targets that hold classes, if it fits any targets."""
    spec = columns.spec
    if not target_set(spec.data):
        return spec
    if not spec.headings:
        raise columns.without(
            f"no column of {columns.records.name} is named as the target",
            "name the column to predict with --target COLUMN",
        )
    found = {}
    for name, heading in spec.headings.items():
        loss = spec.train.loss if isinstance(spec.train.loss, str) else spec.train.loss.get(name)
        field = None if name in spec.data.classes else find_field(columns, name)
        if field and (classes := _classes_in(field, numbers_too=loss in (None, "cross_entropy"))):
            found[heading] = classes
    if not found:
        return spec
    changed = spec.setting({"data.classes": found})
    return replace(changed, data=spec.data.model_copy(update={"classes": changed.data.classes}))


def _classes_in(field: Field, numbers_too: bool) -> list[str] | None:
    """A column that is mostly numbers has no other classes, so that a stray `>10` is reported in its row."""
    counts, spellings, numbers = Counter[str](), dict[str, str](), dict[str, float]()
    for row, cell in enumerate(field.parts[0].cells):
        text = "" if is_blank(cell) else normalize("NFC", str(cell).strip())
        word = text.casefold()
        if not word or word in _NO_VALUE - {"none"}:
            continue
        counts[word] += 1
        if word not in spellings:
            spellings[word] = text
            with suppress(Invalid):
                numbers[word] = field.number(row)
        if len(spellings) > _MOST_CLASSES:
            return None
    if 2 * sum(counts[word] for word in numbers) < counts.total():
        return _negative_first(spellings) if 2 <= len(spellings) <= max(2, counts.total() // 2) else None
    values = sorted(set(numbers.values()))
    if not numbers_too or len(values) != 2 or any(value % 1 for value in values):
        return None
    if spellings.keys() == {"true", "false"}:
        return _negative_first(spellings)
    repeated = values == [0, 1] or counts.total() >= 2 * _FEWEST_REPEATS
    return [str(int(value)) for value in values] if repeated else None


def _negative_first(spellings: Mapping[str, str]) -> list[str]:
    """`spellings` has each word as the file first writes it. Three or more are in alphabetical order."""
    words = sorted(spellings)
    if len(words) == 2:
        words.sort(key=lambda word: not _is_negative(word, spellings))
    return [spellings[word] for word in words]


def _is_negative(word: str, words: Collection[str]) -> bool:
    negates = any(word == prefix + other for other in words for prefix in ("in", "im", "un"))
    return negates or word in _NEGATIVE or word.startswith(("non", "not ", "no ")) or word.endswith("-")


def _has_free_factor(defines: Mapping[str, ex.Expr], value: ex.Expr) -> bool:
    """Whether a weight multiplies it outside any measurement or bounded function, so that it has any size."""
    pending: list[tuple[Node, bool]] = [(value, False)]
    seen = set()
    while pending:
        node, is_factor = pending.pop()
        match node:
            case ex.Name(_, "param") if is_factor:
                return True
            case ex.Name(name, "define") if (name, is_factor) not in seen:
                seen.add((name, is_factor))
                pending.append((defines[name], is_factor))
            case ex.Call(function, arguments) if function not in _BOUNDED:
                pending += [(argument, is_factor or function in _PRODUCTS) for argument in arguments]
            case ex.Index() | ex.Reduce() | ex.Table() | ex.ArrayOf() | ex.Conditional():
                pending += [(child, is_factor) for child in children(node)]
    return False
