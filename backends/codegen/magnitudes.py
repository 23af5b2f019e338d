"""Upper bounds on whole numbers, whatever the sample.

NumPy's integers wrap at 2⁶³, so the printer switches to floating point wherever a bound reaches that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan, prod

import numpy as np

from eqc import limits
from eqc.interpret.integers import EXACT_IN_FLOAT
from eqc.ir import expressions as ex
from eqc.ir import sets
from eqc.ir.program import Program

OVERFLOW = 2.0**63

_SUMS = ("add", "subtract")
_PRODUCTS = ("multiply", "outer")
_CONTRACTIONS = ("inner", "dot", "cross", "matvec", "vecmat", "matmul")
GROWING = (*_SUMS, *_PRODUCTS, *_CONTRACTIONS, "power")
"""The functions whose value can be larger than their arguments."""
_NO_LARGER = (
    *("negative", "abs", "sign", "floor", "ceil", "round", "minimum", "maximum", "clip"),
    *("remainder", "floor_divide", "transpose", "concat", "flatten"),
)


@dataclass(frozen=True)
class Magnitudes:
    """Bounds on |value|, of at least 1. NaN marks a real, and infinity a whole number that may overflow."""

    program: Program
    variables: Mapping[str, float]
    defines: dict[str, float] = field(default_factory=dict)

    def of(self, expr: ex.Expr) -> float:
        if expr.type.kind not in ("int", "real"):
            return 1.0 if expr.type.kind == "bool" else nan
        bound = self.among(expr.type.member_of) if expr.type.member_of else self._bound(expr)
        return inf if bound >= OVERFLOW else 1.0 if bound < 1 else bound

    def among(self, items: sets.Set) -> float:
        """The bound on a set's elements."""
        match items:
            case sets.Range(start, stop, None):
                return (
                    float(np.fmax(self.of(start), self.of(stop))) if _is_int(start, stop) else EXACT_IN_FLOAT
                )
            case sets.Range(fixed=range() as fixed):
                return float(max(abs(fixed.start), abs(fixed.stop - 1)))
            case sets.Pairs(base):
                return self.among(base)
            case sets.SetArgument(parameter):
                return self.variables.get(parameter, inf)
            case sets.Listed(elements):
                return float(np.abs(elements).max())
        return _most_elements(items)

    def _bound(self, expr: ex.Expr) -> float:
        match expr:
            case ex.Number(int() as value):
                return float(abs(value))
            case ex.Name(name, "constant"):
                size = abs(self.program.constants[name])
                return float(size) if isinstance(size, int) or size >= EXACT_IN_FLOAT else nan
            case ex.Name(name, "define"):
                if name not in self.defines:
                    self.defines[name] = self.of(self.program.defines[name])
                return self.defines[name]
            case ex.Name(name, "variable"):
                return self.variables.get(name, inf)
            case ex.Elements(items):
                return self.among(items)
            case ex.Size(items) | ex.Position(items):
                return _most_elements(items)
            case ex.Index(table):
                return self.of(table)
            case ex.Conditional(_, then, otherwise):
                return float(np.fmax(self.of(then), self.of(otherwise)))
            case ex.ArrayOf(items):
                return float(np.max([self.of(item) for item in items]))
            case ex.Table(binders, body):
                return self._inside(binders).of(body)
            case ex.Reduce(reduction, binders, _, body):
                each, count = self._inside(binders).of(body), prod(_most_elements(b.set) for b in binders)
                return {"sum": each * count, "prod": _power(each, count), "mean": nan}.get(reduction, each)
            case ex.Call():
                return self._call(expr)
        return inf if expr.type.kind == "int" else nan

    def _call(self, expr: ex.Call) -> float:
        name = expr.function
        if name not in (*GROWING, *_NO_LARGER):
            return 1.0 if name == "number" else nan
        bounds = [self.of(argument) for argument in expr.arguments]
        if any(map(isnan, bounds)):
            return nan
        if name in _CONTRACTIONS:
            return prod(bounds) * max(map(_most_elements, expr.arguments[0].type.dims))
        if name == "power":
            return _power(*bounds)
        if name == "remainder" and bounds[0] < inf:
            return bounds[1]
        return sum(bounds) if name in _SUMS else prod(bounds) if name in _PRODUCTS else max(bounds)

    def _inside(self, binders: tuple[ex.Binder, ...]) -> "Magnitudes":
        inner = self
        for binder in binders:
            bound = dict.fromkeys(binder.names, inner.among(binder.set))
            inner = replace(inner, variables={**inner.variables, **bound})
        return inner


def _is_int(*exprs: ex.Expr) -> bool:
    return all(expr.type.kind == "int" for expr in exprs)


def _most_elements(items: sets.Set) -> float:
    return float(limits.SET_SIZE if items.size is None else items.size)


def _power(base: float, exponent: float) -> float:
    with np.errstate(over="ignore"):
        return nan if isnan(base) else float(np.power(base, exponent))
