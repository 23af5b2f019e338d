"""Each gate's declared properties, against its matrix."""

import numpy as np
import pytest

from eqc.ir.gates import GATES


@pytest.mark.parametrize("gate", GATES.values(), ids=list(GATES))
def test_a_record_agrees_with_its_matrix(gate):
    matrix = gate.matrix(np.random.default_rng(0).uniform(0.5, 1.5, gate.angles))
    half = len(matrix) // 2
    rests_unless_first_is_one = np.allclose(matrix[:half], np.eye(len(matrix))[:half])
    assert gate.controls == int(gate.wires > 1 and rests_unless_first_is_one)
    assert gate.is_diagonal == np.allclose(matrix, np.diag(np.diag(matrix)))
    assert {slot for rotation in gate.rotations for slot in rotation.slots} == set(range(gate.angles))
