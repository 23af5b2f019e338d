"""Entering a call of a circuit. The scope's `calls` then runs it, for real or as a dry run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from eqc.interpret.scope import Members, Scope, Value
from eqc.interpret.tensor import Tensor, anywhere, joint_axes
from eqc.ir import expressions as ex
from eqc.ir.sets import SetArgument


def inside(call: ex.CircuitCall, arguments: Sequence[Value | Members], scope: Scope) -> Scope:
    """The scope of the called circuit. Its loops are only those along which an argument varies."""
    tensors: list[Tensor] = []
    for given in arguments:
        parts = (given.elements, given.mask) if isinstance(given, Members) else (given,)
        tensors += [part for part in parts if isinstance(part, Tensor)]
    loops = tuple(axis for axis in joint_axes(*tensors) if axis is not scope.sample)
    return replace(
        scope,
        circuit=call.circuit.name,
        variables=dict(zip(call.circuit.parameters, arguments, strict=True)),
        loops=loops,
        mask=scope.mask and anywhere(scope.mask, (scope.sample, *loops) if scope.sample else loops),
        conditions=None,
        measurement=None,
    )


def identity(call: ex.CircuitCall, scope: Scope) -> Hashable:
    """A key that is equal for two evaluations only if they give the same value."""
    used: list[object] = []
    for node in call.open_parts:
        match node:
            case ex.Name(name) | SetArgument(name):
                used.append(scope.variables.get(name))
            case _:
                used.append(scope.measurement)
    return call.key, tuple(used), scope.mask
