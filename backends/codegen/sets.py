"""Sets as Python: their elements, their sizes, and loops over them."""

from collections.abc import Sequence

from eqc.backends.codegen.scope import PrintScope, python
from eqc.backends.codegen.syntax import quoted, tuple_of
from eqc.ir import expressions as ex
from eqc.ir import sets


def elements(items: sets.Set, scope: PrintScope) -> str:
    """A sequence of the set's elements, where a label is its position."""
    if isinstance(items, sets.Labels):
        return f"range({size(items, scope)})"
    return written(items, scope)


def iterable(items: sets.Set, scope: PrintScope) -> str:
    """The same for one pass, which needs no tuple."""
    if isinstance(items, sets.Pairs) and not (items.name and items.size is not None):
        return f"combinations({elements(items.base, scope)}, 2)"
    return elements(items, scope)


def written(items: sets.Set, scope: PrintScope) -> str:
    """A sequence of the set's elements as the spec writes them, by its name if it has one."""
    if items.name and items.size is not None:
        return scope.mention(items.name, "set")
    return spelt_out(items, scope)


def spelt_out(items: sets.Set, scope: PrintScope) -> str:
    match items:
        case sets.Range(start, stop, fixed):
            values = (None, None) if fixed is None else (fixed.start, fixed.stop)
            first, last = _bound(start, values[0], scope), _bound(stop, values[1], scope)
            return f"range({last})" if first == "0" else f"range({first}, {last})"
        case sets.Labels(labels):
            return tuple_of([quoted(label) for label in labels])
        case sets.Pairs(base):
            return f"tuple(combinations({elements(base, scope)}, 2))"
        case sets.GraphSet(graph, part):
            return f"{scope.mention(graph, 'input')}.{part}"
        case sets.SetArgument(parameter):
            return scope.mention(parameter, "variable")
    return repr(items.elements)


def _bound(bound: ex.Expr, value: int | None, scope: PrintScope) -> str:
    if value is not None and not (bound.type.kind == "int" and scope.is_plain(bound)):
        return str(value)
    is_int = bound.type.kind == "int" and not scope.may_overflow(bound)
    return python(bound, scope) if is_int else f"int({python(bound, scope)})"


def size(items: sets.Set, scope: PrintScope) -> str:
    if isinstance(items, sets.Range) and not items.name and items.fixed and not items.fixed.start:
        return _bound(items.stop, items.fixed.stop, scope)
    return f"len({written(items, scope)})" if items.name or items.size is None else str(items.size)


def shape(dims: Sequence[sets.Set], scope: PrintScope) -> str:
    return tuple_of([size(dim, scope) for dim in dims])


def loop_target(binder: ex.Binder, scope: PrintScope) -> str:
    return ", ".join(scope.mention(name, "variable") for name in binder.names)
