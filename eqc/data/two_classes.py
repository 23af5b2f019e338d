"""Recognising a column of two classes, such as 0 and 1, or `active` and `inactive`."""

from collections.abc import Mapping

from eqc.data.fields import Field
from eqc.data.records import is_blank
from eqc.frontend.load import Spec
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, children
from eqc.samples.invalid import Invalid

_NEGATIVE = ("no", "n", "f", "negative", "neg", "inactive", "absent", "fail", "low")
_NO_VALUE = {"na", "n/a", "none", "null", "nan", "inf"}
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
        return [words[word] for word in sorted(words, key=lambda word: (not _is_negative(word), word))]
    loss, program = spec.train.loss, spec.program
    is_open = not (isinstance(loss, str) or output in loss or spec.data.loose_columns)
    is_logit = (
        is_open and numbers == {0, 1} and _has_free_factor(program.defines, program.outputs[output].value)
    )
    return ["0", "1"] if is_logit else None


def _is_negative(word: str) -> bool:
    return word in _NEGATIVE or word.startswith(("non", "not ", "no "))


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
