"""Resolving the `symmetry` section: from the spelling of each group to its record."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

from eqc.diagnostics import EqcError, did_you_mean
from eqc.frontend import index_sets, statements
from eqc.frontend import typecheck as tc
from eqc.frontend.control import refuse_measurement
from eqc.frontend.declarations import tabulated
from eqc.frontend.expressions import expression, input_type, table
from eqc.frontend.names import Context, Declaration
from eqc.frontend.syntax import Syntax, parse
from eqc.frontend.tree import MapTree, Scalar, Tree, entries, items
from eqc.ir import claims, sets
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node
from eqc.ir.program import Graph
from eqc.ir.statements import Body
from eqc.symmetry import groups
from eqc.symmetry.permutations import FAMILIES

N = TypeVar("N", bound=Node)

_CONTINUOUS = {"T": 3, "SO": 3, "O": 3, "SU": 2, "U": 1}
_SPELLINGS = [
    *(f"{name}({dimension})" for name, dimension in _CONTINUOUS.items()),
    *(f"{name}({'grid' if family.on_square_grid else 'set'})" for name, family in FAMILIES.items()),
]
_KNOWN = f"the groups are {', '.join(_SPELLINGS)}, or give generators"


def symmetry(declaration: Declaration, context: Context) -> claims.Symmetry:
    tree, span = declaration.value, declaration.header.span
    if isinstance(tree, MapTree):
        return claims.Symmetry(
            declaration.name, (_generated(tree, context),), bool(tree.get("on")), span=span
        )
    *named, representation, inversion, outputs_only = parse(tree, "claim").parts
    represented = [group for group in named if group.head in ("SO", "O", "SU", "U")]
    if representation and len(represented) != 1:
        help = "permutations move the registers that their set indexes"
        raise EqcError(
            "'as' goes with exactly one of SO(3), O(3), SU(2) and U(1)", representation.span, help=help
        )
    if inversion and not any(group.head == "O" for group in named):
        raise EqcError("only O(3) has an inversion", inversion.span)
    factors = tuple(_factor(group, representation, inversion, context) for group in named)
    return claims.Symmetry(declaration.name, factors, outputs_only is not None, span=span)


def _factor(
    group: Syntax, representation: Syntax | None, inversion: Syntax | None, context: Context
) -> claims.Group:
    name, span = group.head, group.span
    if group.kind == "wreath":
        inner, outer = (_permutations(part, context) for part in group.parts)
        if inner.set == outer.set or None in (inner.set.size, outer.set.size):
            raise EqcError("a wreath product needs two different sets of fixed size", span)
        return groups.Wreath(inner, outer, span=span)
    if name not in _CONTINUOUS:
        return _permutations(group, context)
    if group[1].span.text != str(_CONTINUOUS[name]):
        raise EqcError(f"unknown group '{span.text}'", span, help=_KNOWN)
    if name == "T":
        return groups.Translations(span=span)
    if name == "U":
        charge = _charge(representation[0], context) if representation else None
        return groups.Generated((), (claims.Flow(qubits=charge, span=span),), span=span)
    if name == "O" and representation and not inversion:
        help = "add 'with inversion STATEMENT', or 'with inversion identity' if it does nothing to them"
        raise EqcError("O(3) must say what inversion does to the qubits", representation.span, help=help)
    gates: Body = ()
    if name == "O" and inversion and inversion[0].span.text != "identity":
        gate = statements.statement(statements.ParsedLine(inversion[0], None), context)
        gates = (_without_weights(gate, context),)
    return groups.Rotations(f"{name}({_CONTINUOUS[name]})", _spin(representation, context), gates, span=span)


def _spin(representation: Syntax | None, context: Context) -> tuple[ex.Expr, ...]:
    if representation is None:
        return ()
    written = representation[0]
    if written.kind != "call" or written.head != "spin" or len(written.parts) < 2:
        raise EqcError("expected spin(q), naming the wires that turn", written.span)
    return tuple(tc.wire(expression(part, context), several=True) for part in written.parts[1:])


def _permutations(group: Syntax, context: Context) -> groups.Permutations:
    family = group.head
    if family not in FAMILIES:
        help = did_you_mean(family, [*FAMILIES, *_CONTINUOUS]) or _KNOWN
        raise EqcError(f"'{family}' is not a known permutation group", group[0].span, help=help)
    moved = index_sets.index_set(group[1], context)
    if isinstance(moved, sets.GraphSet):
        if family != "S" or moved.part != "nodes":
            raise EqcError(f"a graph is relabelled by S({moved.graph}.nodes)", group.span)
        return groups.GraphRelabellings(family, moved, span=group.span)
    if not moved.name or moved.size is None:
        raise EqcError("a group permutes a set by its name", group[1].span, help="declare it under 'sets'")
    grid = moved.grid if isinstance(moved, sets.Range) else None
    if FAMILIES[family].on_square_grid and (grid is None or grid[0] != grid[1]):
        raise EqcError(f"{family} acts on a square grid(n, n)", group[1].span)
    return groups.Permutations(family, moved, span=group.span)


def _without_weights(node: N, context: Context) -> N:
    context.refuse(node, "a group's action", "weight", "measurement")
    context.circuit_of(node)
    refuse_measurement((node,), "in a group's action")
    return node


def _charge(syntax: Syntax, context: Context) -> ex.Expr:
    return _without_weights(tc.operator(expression(syntax, context)), context)


def _generated(tree: MapTree, context: Context) -> claims.Group:
    generators, algebra = [], []
    for action, inner in _actions(tree.get("generators"), context):
        moved = tuple(_set_map(*entry, inner) for entry in entries(action.get("sets")))
        gates = tuple(_without_weights(gate, inner) for gate in statements.body(action.get("qubits"), inner))
        inputs, outputs = _value_maps(action, "input", inner), _value_maps(action, "output", inner)
        generators.append(claims.Generator(moved, inputs, gates, outputs, span=action.span))
    for action, inner in _actions(tree.get("algebra"), context):
        written = action.get("qubits")
        charge = _charge(parse(written), inner) if written else None
        inputs, outputs = _value_maps(action, "input", inner), _value_maps(action, "output", inner)
        algebra.append(claims.Flow(inputs, charge, outputs, span=action.span))
    if not generators and not algebra:
        raise EqcError("this group has no 'generators' and no 'algebra'", tree.span)
    return groups.Generated(tuple(generators), tuple(algebra), span=tree.span)


def _actions(listed: Tree | None, context: Context) -> Iterator[tuple[MapTree, Context]]:
    """Each generator, and one with `for` once for each member of its family."""
    for action in (item for item in items(listed) if isinstance(item, MapTree)):
        family = action.get("for")
        for inner in index_sets.unrolled(parse(family, "family").parts if family else (), context):
            yield action, inner


def _split(key: Scalar) -> tuple[Syntax, tuple[Syntax, ...]]:
    header = parse(key)
    return (header[0], header.parts[1:]) if header.kind == "index" else (header, ())


def _set_map(key: Scalar, tree: Tree, context: Context) -> claims.SetMap:
    name, indices = _split(key)
    moved = index_sets.as_axis(context.declared.resolve(context.declared.require("set", name)), name.span)
    if not indices or any(index.kind != "name" for index in indices):
        raise EqcError(f"expected '{moved}[i]: the element that i goes to'", key.span)
    inner, binder, _ = index_sets.bind([index.head for index in indices], moved, context, key.span)
    image = expression(parse(tree), inner)
    if moved.arity > 1 and tc.sizes(image.type) != (moved.arity,):
        raise tc.mismatch(image, f"a tuple of {moved.arity} elements")
    positions = table([binder], tc.position(moved, [image], inner), tree.span)
    images = tuple(context.fixed(positions, "a permutation").tolist())
    if len(set(images)) < len(images):
        raise EqcError(
            f"this is not a permutation of {moved}", tree.span, "two elements go to the same place"
        )
    return claims.SetMap(moved, images, span=key.span)


def _value_maps(action: MapTree, kind: str, context: Context) -> tuple[claims.ValueMap, ...]:
    maps, declared = [], context.declared
    written = entries(action.get(f"{kind}s"))
    if written and kind == "output":
        kinds = {name: ex.Type("real", out.value.type.dims) for name, out in declared.all("output").items()}
        outputs = {name: ex.Name(name, "output", type=kinds[name]) for name in kinds}
        context = replace(context, locals={**outputs, **context.locals})
    for key, tree in written:
        name, indices = _split(key)
        target = declared.resolve(declared.require(kind, name))
        if isinstance(target, Graph) or getattr(target, "register", None):
            help = "a graph moves with S(graph.nodes), and a state with its register"
            raise EqcError(f"'{target.name}' cannot be mapped by an expression", name.span, help=help)
        expected = input_type(target) if kind == "input" else target.value.type
        value = _without_weights(tabulated(indices, parse(tree), context), context)
        if value.type.kind not in ("int", "real") or tc.sizes(value.type) != tc.sizes(expected):
            raise tc.mismatch(value, f"{tc.describe(expected)}, like '{target.name}'")
        labels = expected.member_of
        if labels != value.type.member_of and sets.Labels in (type(labels), type(value.type.member_of)):
            value = _relabelled(value, labels)
        maps.append(claims.ValueMap(target.name, value, span=key.span))
    return tuple(maps)


def _relabelled(value: ex.Expr, labels: sets.Set | None) -> ex.Expr:
    if not isinstance(labels, sets.Labels):
        raise tc.mismatch(value, "numbers")
    if isinstance(value, ex.Table):
        return replace(
            value, body=_relabelled(value.body, labels), type=replace(value.type, member_of=labels)
        )
    return tc.relabel(value, labels)
