"""Rewrites of the IR that change no result, and make its plan cheaper."""

from collections import Counter
from dataclasses import replace
from math import prod

from eqc.engine.plan.rolling import rolled
from eqc.engine.plan.stacks import with_stacked_weights
from eqc.ir import expressions as ex
from eqc.ir import statements as st
from eqc.ir.dependencies import DependencyAnalysis
from eqc.ir.nodes import Node, rewrite, walk
from eqc.ir.program import Program, reachable, rewritten
from eqc.ir.squares import smoothed

_MOST_GROUPS = 8  # each group costs a layer of gates whether or not a sample has edges in it


def group_by_keys(body: st.Body) -> st.Body:
    """Let all the EDUs of one edge type share their change of basis.

        for e in edges ordered by e.bond:          for k in bond:
            edu ... basis: f(e.bond)         ->        for e in edges:
                                                           if e.bond == k:
                                                               edu ... basis: f(k)

    The gates and their order are the same, but the basis is now plainly constant over the inner loop.
    """
    return rewrite(body, lambda node: _grouped(node) if isinstance(node, st.For) and node.keys else node)


def has_uniform_basis(edu: st.Edu) -> bool:
    """Whether the basis is the same plain gates on either end, and everything stays on the ends.

    The ends must be single wires, or rows of one register, so that no two overlap in part.
    """
    plain = all(_is_plain(statement, edu.basis_name) for statement in edu.basis)
    on_ends = all(_stays_on(node, edu.diagonal_names) for node in walk(*edu.diagonal))
    return plain and on_ends and (not any(end.type.dims for end in edu.ends) or bool(register_of_ends(edu)))


def register_of_ends(edu: st.Edu) -> str | None:
    """The register of which both ends are rows of one shape, as `q[v]` is of `q[nodes, 2]`."""
    match edu.ends:
        case ex.Index(ex.Name(name, "register"), first), ex.Index(ex.Name(other, "register"), second):
            return name if name == other and len(first) == len(second) else None
    return None


def _is_plain(statement: st.Statement, end: str) -> bool:
    """A gate on the end's wires whose angles do not depend on the end, or a fixed loop of such gates."""
    match statement:
        case st.For(binder, (), body):
            return bool(binder.set.size) and all(_is_plain(inner, end) for inner in body)
        case st.Apply(_, arguments, wires):
            return all(_stays_on(node, (end,)) for node in walk(*wires)) and not _mentions(arguments, (end,))
    return False


def _stays_on(node: Node, ends: tuple[str, ...]) -> bool:
    if not isinstance(node, ex.Expr) or node.type.kind not in ("wire", "operator"):
        return True
    if isinstance(node, ex.Name):
        return node.role == "variable" and node.name in ends
    return isinstance(node, ex.NamedOperator | ex.Call | ex.Reduce | ex.Conditional | ex.Index)


def _grouped(loop: st.For) -> st.For:
    domains = [key.type.member_of for key in loop.keys]
    if not all(d and d.size and d.arity == 1 and list(d.elements) == sorted(d.elements) for d in domains):
        return loop
    if prod(domain.size or 0 for domain in domains if domain) > _MOST_GROUPS:
        return loop
    # The dot keeps these names apart from any that a spec can write.
    groups = {
        key: ex.Name(f"{loop.binder.names[0]}.{k}", "variable", type=key.type)
        for k, key in enumerate(loop.keys)
    }
    body = _substituted(loop.body, groups)
    edu = _only_edu(body)
    if edu is None or not has_uniform_basis(edu) or _mentions(edu.basis, loop.binder.names):
        return loop
    for key, group in groups.items():
        body = (st.If(ex.Call("equal", (key, group), type=ex.BOOL), body, span=loop.span),)
    grouped = replace(loop, keys=(), body=body)
    for group in reversed(groups.values()):
        assert group.type.member_of
        grouped = st.For(ex.Binder((group.name,), group.type.member_of), (), (grouped,), span=loop.span)
    return grouped


def _substituted(body: st.Body, groups: dict[ex.Expr, ex.Name]) -> st.Body:
    return rewrite(body, lambda node: groups.get(node, node) if isinstance(node, ex.Expr) else node)


def _only_edu(body: st.Body) -> st.Edu | None:
    match body:
        case (st.Edu() as edu,):
            return edu
        case (st.If(body=inner, otherwise=()),):
            return _only_edu(inner)
    return None


def _mentions(nodes: tuple[Node, ...], variables: tuple[str, ...]) -> bool:
    return any(isinstance(n, ex.Name) and n.role == "variable" and n.name in variables for n in walk(*nodes))


def measurement_counts(program: Program) -> Counter[str]:
    """For each circuit that the outputs need, how many expressions measure it. Called ones are left out."""
    nodes = reachable(program.defines, *program.outputs.values())
    measured = (node.circuit for node in nodes if isinstance(node, ex.Measure))
    return Counter(name for name in measured if name not in program.called)


def simulated(program: Program) -> Program:
    """The form of a program that the engine runs."""
    return rolled(with_stacked_weights(pooled(with_watched_lengths(smoothed(program)))))


def with_watched_lengths(program: Program) -> Program:
    """The second derivatives of each `norm` are NaN at zero: see `eqc.ir.kinks`.

    A loss on forces takes the gradient of a gradient, by inputs and then by weights. That must stay finite
    for a vector that may depend on both, such as a learned dipole that a symmetric molecule makes zero.
    """
    depends = DependencyAnalysis(program.defines)

    def watch(node: Node) -> Node:
        match node:
            case ex.Call("norm", (vector,)) if vector.type.kind == "real":
                found, names = depends(vector), (n for n in walk(vector) if isinstance(n, ex.Name))
                is_mixed = found.on("measurement", "output") or (
                    found.on("weight") and found.on("real input")
                )
                is_mixed |= any(name.role == "variable" and name.type.kind == "real" for name in names)
                function = "watched_forward" if is_mixed else "watched"
                return replace(
                    node, arguments=(ex.Call(function, (vector,), type=vector.type, span=node.span),)
                )
        return node

    return rewritten(program, watch)


def pooled(program: Program) -> Program:
    """`mean(expval(Z(q[v])) for v in S)` becomes `expval(mean(Z(q[v]) for v in S))`.

    One expectation has a much cheaper gradient than several. Only a circuit's sole measurement is rewritten.
    """
    counts = measurement_counts(program)

    def pool(node: Node) -> Node:
        match node:
            case ex.Reduce("sum" | "mean", body=ex.Measure(ex.NamedOperator() as operator, None) as measure):
                if counts[measure.circuit] == 1:
                    return replace(measure, operator=replace(node, body=operator, type=ex.OPERATOR))
        return node

    defines = {name: rewrite(value, pool) for name, value in program.defines.items()}
    outputs = {name: rewrite(output, pool) for name, output in program.outputs.items()}
    return replace(program, defines=defines, outputs=outputs)
