"""A chain of one-qubit rotations on one wire, multiplied out as a quaternion and applied in one pass.

Going backward, one pass finds the torque τ = Re⟨λ|-iσ|ψ⟩, which is the gradient by a small rotation after
the chain. Rotating τ back through the chain then gives the gradient by each angle, without further passes.
Rows are paired as in eqc.engine.statevector.native.rotations.
"""

from eqc.engine.statevector.native.lanes import Lanes, fma
from eqc.engine.statevector.native.machine import Pointer, inlined, kernel
from eqc.engine.statevector.native.records import KernelOp, TapeItem, Workspace
from eqc.engine.statevector.native.rotations import first_of
from eqc.engine.statevector.native.vectors import conj, imag, join, permuted, real, signed, zero_like
from eqc.engine.statevector.tape_rows import AXIS_ANGLE

_LaneVector = tuple[Lanes, Lanes, Lanes]
_LaneQuaternion = tuple[Lanes, Lanes, Lanes, Lanes]  # w - i (x X + y Y + z Z)


@inlined
def _cross(a: _LaneVector, b: _LaneVector) -> _LaneVector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def _dot(a: _LaneVector, b: _LaneVector) -> Lanes:
    return fma(a[0], b[0], fma(a[1], b[1], a[2] * b[2]))


@inlined
def _scaled(factor: Lanes, a: _LaneVector) -> _LaneVector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def _combined(factor: Lanes, a: _LaneVector, b: _LaneVector) -> _LaneVector:
    return fma(factor, a[0], b[0]), fma(factor, a[1], b[1]), fma(factor, a[2], b[2])


@inlined
def _rotated(cosine: Lanes, sine: Lanes, a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return fma(-sine, b, cosine * a), fma(sine, a, cosine * b)


@inlined
def _vector(work: Workspace, item: TapeItem) -> _LaneVector:
    return work.angles[item.slot], work.angles[item.slot + 1], work.angles[item.slot + 2]


@inlined
def _product(work: Workspace, op: KernelOp) -> _LaneQuaternion:
    x = y = z = zero_like(work.angles[0])
    w = x + 1.0
    for position in range(op.stop - 1, op.first - 1, -1):
        item = work.items[position]
        cosine, sine = work.cosines[item.slot], signed(work.sines[item.slot], 0, item.negations)
        if item.kind == AXIS_ANGLE:
            axis, old = _scaled(sine, _vector(work, item)), (x, y, z)
            x, y, z = _combined(cosine, old, _combined(w, axis, _cross(axis, old)))
            w = cosine * w - _dot(axis, old)
        elif not item.z:
            (w, x), (y, z) = _rotated(cosine, sine, w, x), _rotated(cosine, sine, y, z)
        elif item.x:
            (w, y), (z, x) = _rotated(cosine, sine, w, y), _rotated(cosine, sine, z, x)
        else:
            (w, z), (x, y) = _rotated(cosine, sine, w, z), _rotated(cosine, sine, x, y)
    return w, x, y, z


@inlined
def _add_gradients(work: Workspace, op: KernelOp, torque: _LaneVector, totals: Pointer) -> None:
    """Carry the gradient by a last small rotation back through the chain, to each of its angles."""
    x, y, z = torque
    for position in range(op.first, op.stop):
        item = work.items[position]
        cosine, sine = work.cosines[item.slot], signed(work.sines[item.slot], 0, item.negations)
        if item.kind == AXIS_ANGLE:
            vector, old = _vector(work, item), (x, y, z)
            across = _cross(old, vector)
            along = signed(work.sines[item.slot + 1], 0, item.negations) * _dot(old, vector)
            result = _combined(cosine * sine, old, _combined(along, vector, _scaled(sine * sine, across)))
            totals[item.slot] += result[0]
            totals[item.slot + 1] += result[1]
            totals[item.slot + 2] += result[2]
            across = _scaled(sine * 2.0, across)
            x, y, z = _combined(cosine, across, _combined(sine, _cross(across, vector), old))
            continue
        cosine, sine = cosine * cosine - sine * sine, cosine * sine * -2.0
        if not item.z:
            along, (y, z) = x, _rotated(cosine, sine, y, z)
        elif item.x:
            along, (z, x) = y, _rotated(cosine, sine, z, x)
        else:
            along, (x, y) = z, _rotated(cosine, sine, x, y)
        totals[item.slot] += signed(along, 0, item.negations)


@inlined
def _mix_rows(state: Pointer, keep: Lanes, swap: Lanes, bit: int, low: int, high: int) -> None:
    for pair in range(low >> 1, high >> 1):
        i = first_of(pair, bit)
        a, b = state[i], state[i + bit]
        state[i], state[i + bit] = fma(keep, a, swap * b), fma(conj(keep), b, -conj(swap) * a)


@inlined
def _mix_lanes(state: Pointer, keep: Lanes, swap: Lanes, bit: int, low: int, high: int) -> None:
    for row in range(low, high):
        state[row] = fma(swap, permuted(state[row], bit), keep * state[row])


@inlined
def _torque_of_rows(work: Workspace, bit: int, low: int, high: int) -> _LaneVector:
    up = down = top = bottom = zero_like(work.state[0])
    for pair in range(low >> 1, high >> 1):
        i = first_of(pair, bit)
        a, b = work.state[i], work.state[i + bit]
        c, d = conj(work.adjoint[i]), conj(work.adjoint[i + bit])
        up, down, top, bottom = fma(c, b, up), fma(d, a, down), fma(c, a, top), fma(d, b, bottom)
    return imag(up + down), real(down - up), imag(top - bottom)


@inlined
def _torque_of_lanes(work: Workspace, bit: int, low: int, high: int) -> _LaneVector:
    across = along = other_across = other_along = zero_like(work.state[0])
    for row in range(low, high):
        a, b = work.state[row], conj(work.adjoint[row])
        across, other_across = other_across, fma(b, permuted(a, bit), across)
        along, other_along = other_along, fma(b, a, along)
    across, along = across + other_across, along + other_along
    return imag(across), signed(real(across), bit, 1), signed(imag(along), bit, 0)


@kernel
def chain(work: Workspace, op: KernelOp, backward: bool, totals: Pointer, low: int, high: int) -> None:
    """The product of the op's rotations, which all act on one wire."""
    item = work.items[op.first]
    row_bit = (item.x | item.z) >> work.lane_bits
    lane_bit = 0 if row_bit else item.x | item.z
    if backward:
        if row_bit:
            torque = _torque_of_rows(work, row_bit, low, high)
        else:
            torque = _torque_of_lanes(work, lane_bit, low, high)
        _add_gradients(work, op, torque, totals)
    w, x, y, z = _product(work, op)
    keep = join(w, signed(z, lane_bit, not backward))
    swap = signed(join(signed(y, lane_bit, 0), x), 0, not backward)
    for which in range(1 + backward):
        state = work.adjoint if which else work.state
        if row_bit:
            _mix_rows(state, keep, swap, row_bit, low, high)
        else:
            _mix_lanes(state, keep, swap, lane_bit, low, high)
