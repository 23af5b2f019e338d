"""One sample's backward pass, with each entry of the adjoint beside the state's.

Scattered pairs cannot fill a register, but like this one instruction turns both vectors.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from eqc.engine.statevector.native.lanes import splat
from eqc.engine.statevector.native.machine import Pointer, intrinsic, kernel, recast, shifted
from eqc.engine.subspace.pairs.kernel import Work, over_pairs

_BOTH = ir.VectorType(ir.DoubleType(), 2)


@intrinsic
def _rotate_entries(_: Any, first: Any, second: Any, cos: Any, sin: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        def times(x: Any, y: Any) -> Any:
            return builder.fmul(x, y, flags=["contract"])

        places = [builder.bitcast(place, _BOTH.as_pointer()) for place in args[:2]]
        (a, b), (cos, sin) = (
            (builder.load(p, align=8) for p in places),
            (splat(builder, x, 2) for x in args[2:]),
        )
        builder.store(builder.fadd(times(cos, a), times(sin, b), flags=["contract"]), places[0], align=8)
        builder.store(builder.fsub(times(cos, b), times(sin, a), flags=["contract"]), places[1], align=8)
        crossed = times(
            a, builder.shuffle_vector(b, b, ir.Constant(ir.VectorType(cgutils.int32_t, 2), [1, 0]))
        )
        return builder.fsub(*(builder.extract_element(crossed, cgutils.int32_t(k)) for k in range(2)))

    return types.float64(first, second, cos, sin), emit


@over_pairs
def _rotate(ua: Pointer, ub: Pointer, _a: Pointer, _b: Pointer, i: int, j: int, cos: Any, sin: Any) -> Any:
    """It also gives adjoint · G state."""
    return _rotate_entries(shifted(ua, i), shifted(ub, j), cos, sin)


@kernel
def backward_joined(work: Work) -> None:
    """Like `backward`, for single rotations and no directions."""
    both = recast(work.spare, 0j)
    for k in range(work.size):
        both[k] = complex(work.adjoint[k], work.state[k])
    for number in range(work.rotations - 1, -1, -1):
        work.slopes[number] = _rotate(work, number, both, both, work.cosines[number], -work.sines[number])
    for k in range(work.size):
        work.adjoint[k] = both[k].real
