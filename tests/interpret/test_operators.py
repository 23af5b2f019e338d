"""The normal form of an operator's terms, against dense matrices."""

from functools import reduce

import jax.numpy as jnp
import numpy as np
import pytest

from eqc.interpret.operators import Operator
from eqc.interpret.tensor import Axis, Tensor, constant

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
WIRES = [0, 63, 4000]


def matrix(wires, letters):
    factors = (
        reduce(np.kron, [PAULIS[letter * (wire == place)] for place in WIRES])
        for wire, letter in zip(wires, letters, strict=True)
    )
    return reduce(np.matmul, factors, np.eye(8))


@pytest.mark.parametrize(("xp", "width"), [(np, 0), (np, 1), (np, 2), (np, 9), (jnp, 4)])
def test_the_normal_form_is_the_hermitian_part_with_no_wire_repeated(xp, width):
    rng, loop, terms = np.random.default_rng(width), Axis("loop", 3), 40
    wires, letters = rng.choice(WIRES, (loop.size, terms, width)), rng.integers(4, size=(terms, width))
    coefficients = rng.normal(size=terms)
    form = Operator(
        constant(coefficients), Tensor(xp.asarray(wires), (loop,)), constant(letters)
    ).normal_form()
    found = [np.asarray(part.spread([loop])) for part in (form.coefficients, form.wires, form.letters)]
    for point, term in np.ndindex(loop.size, terms):
        weight, on, word = (part[point, term] for part in found)
        written = coefficients[term] * matrix(wires[point, term], letters[term])
        np.testing.assert_allclose(weight * matrix(on, word), (written + written.conj().T) / 2, atol=1e-6)
        assert len(set(on[word > 0])) == np.count_nonzero(word)
