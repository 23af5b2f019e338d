"""Applying the scaling entries among the weights to a batch. `eqc.portable.scaling` defines them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate
from eqc.interpret.scope import Scope
from eqc.interpret.tensor import Axis, Tensor
from eqc.ir import expressions as ex
from eqc.ir.nodes import Node, rewrite
from eqc.ir.program import Input, Param, Program
from eqc.ir.sets import GraphSet, Set
from eqc.ir.uses import with_named_uses
from eqc.portable.arrays import Array, namespace
from eqc.portable.scaling import DERIVED, OFFSET, SCALE, SHIFT, scaled_output
from eqc.samples.encode import SAMPLES, Batch


class Offset(NamedTuple):
    """What each node of a graph adds to an output, such as an atom's own energy, by a discrete feature."""

    output: str
    graph: str
    feature: Input | None

    @property
    def key(self) -> str:
        return f"{OFFSET}{self.output}.{self.graph}" + (f".{self.feature.name}" if self.feature else "")

    def is_per_node(self, program: Program) -> bool:
        return program.outputs[self.output].value.type.dims[:1] == (GraphSet(self.graph, "nodes"),)

    def dims(self, program: Program) -> tuple[Set, ...]:
        """Those of its table."""
        own = program.outputs[self.output].value.type.dims[self.is_per_node(program) :]
        return (self.feature.values, *own) if self.feature and self.feature.values else own


def possible_offsets(program: Program, output: str) -> Iterator[Offset]:
    for graph in program.graphs.values():
        for feature in (None, *(f for f in graph.nodes if f.values and not f.dims)):
            offset = Offset(output, graph.name, feature)
            if all(dim.size is not None for dim in offset.dims(program)):
                yield offset


def offsets_among(program: Program, keys: Collection[str]) -> list[Offset]:
    wanted = [key for key in keys if key.startswith(OFFSET)]
    known = {o.key: o for name in program.outputs if wanted for o in possible_offsets(program, name)}
    for key in set(wanted) - known.keys():
        raise EqcError(f"the weights have '{key}', but the model has no such graph or feature")
    return [known[key] for key in wanted]


def in_data_units(
    program: Program, scaling: Mapping[str, Array], batch: Batch, outputs: Mapping[str, Array]
) -> dict[str, Array]:
    """The outputs of a batch, scaled, shifted and with their offsets. They come from `deriving`'s program."""
    sample, offsets = Axis("sample", len(batch[SAMPLES])), {o.key: o for o in offsets_among(program, scaling)}

    def added(key: str) -> Array:
        table = Tensor(namespace(scaling[key]).asarray(scaling[key]))
        name = ex.Name(key, "output", type=ex.Type("real", offsets[key].dims(program)))
        scope = Scope(program, {}, batch, sample, outputs={key: table})
        return evaluate(_added(program, offsets[key], name), scope).spread([sample])

    return {name: scaled_output(name, value, scaling, added) for name, value in outputs.items()}


def as_weight(key: str) -> str:
    """The name under which `deriving` declares a scaling entry. No spec can use it."""
    return f"target {key}"


def deriving(program: Program, keys: Collection[str]) -> Program:
    """The program whose derived outputs see the others in the data's units, given these scaling entries."""
    if not any(key.startswith(DERIVED) for key in keys):
        return program
    named, offsets = with_named_uses(program), offsets_among(program, keys)
    dims: dict[str, tuple[Set, ...]] = {key: () for key in keys if key.startswith((SCALE, SHIFT))}
    dims |= {offset.key: offset.dims(program) for offset in offsets}
    weights = {key: ex.Name(as_weight(key), "param", type=ex.Type("real", d)) for key, d in dims.items()}

    def resolved(node: Node) -> Node:
        if isinstance(node, ex.Name) and node.role == "output":
            return replace(node, name=f"output {node.name}", role="define")
        return node

    def affine(name: str, value: ex.Expr) -> ex.Expr:
        if isinstance(value, ex.Table):  # padding stays zero
            return replace(value, body=affine(name, value.body))
        for function, key in (("multiply", SCALE + name), ("add", SHIFT + name)):
            value = ex.Call(function, (value, weights[key]), type=value.type) if key in weights else value
        return value

    derived = {name: rewrite(out, resolved) for name, out in named.outputs.items() if DERIVED + name in keys}
    outputs = {**program.outputs, **derived}
    defines = {name: rewrite(value, resolved) for name, value in named.defines.items()}
    for name, output in outputs.items():
        value = affine(name, output.value)
        for offset in (offset for offset in offsets if offset.output == name):
            value = ex.Call("add", (value, _added(program, offset, weights[offset.key])), type=value.type)
        defines[f"output {name}"] = value
    params = {
        as_weight(key): Param(as_weight(key), tuple(ex.Binder((), dim) for dim in own), "constant", ())
        for key, own in dims.items()
    }
    return replace(program, params={**program.params, **params}, defines=defines, outputs=outputs)


def _added(program: Program, offset: Offset, table: ex.Expr) -> ex.Expr:
    nodes, entry = GraphSet(offset.graph, "nodes"), table
    if offset.feature and (values := offset.feature.values):
        node = ex.Name("node", "variable", type=ex.Type("int", member_of=nodes))
        value = ex.Feature(nodes, offset.feature.name, node, type=ex.Type("int", member_of=values))
        position = ex.Position(values, (value,), type=ex.INT)
        entry = ex.Index(table, (position,), type=ex.Type("real", table.type.dims[1:]))
    binders, kind = (ex.Binder(("node",), nodes),), program.outputs[offset.output].value.type
    if offset.is_per_node(program):
        return ex.Table(binders, entry, type=kind)
    return ex.Reduce("sum", binders, None, entry, type=kind)
