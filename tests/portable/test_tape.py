"""What the portable code assumes about the standard gates, against their records."""

from functools import reduce

import numpy as np
import pytest
from scipy.linalg import expm

import eqc
from eqc.backends.codegen.declarations import tape_class
from eqc.ir.gates import GATES
from eqc.portable.paulis import letters_matrix
from eqc.portable.tape import STANDARD_GATES, Instruction, Recorder, add_masked


def matrix(name, angle=0.7):
    return GATES[name].matrix(np.full(GATES[name].angles, angle))


@pytest.mark.parametrize(("name", "axes"), STANDARD_GATES.items())
def test_a_gate_commutes_with_its_axes_and_no_others(name, axes):
    for wire, axis in enumerate(axes):
        for letter in "XYZ":
            pauli = letters_matrix("I" * wire + letter + "I" * (len(axes) - wire - 1))
            assert np.allclose(pauli @ matrix(name), matrix(name) @ pauli) == (letter == axis)


@pytest.mark.parametrize("name", STANDARD_GATES)
def test_negating_the_angle_inverts_a_gate(name):
    np.testing.assert_allclose(matrix(name, -0.7), matrix(name).conj().T, atol=1e-14)


@pytest.mark.parametrize("name", [name for name in STANDARD_GATES if not GATES[name].angles])
@pytest.mark.parametrize("keep", [True, False])
def test_a_masked_gate_is_itself_or_nothing(name, keep, same_up_to_phase):
    names, wires = {"Recorder": Recorder}, tuple(range(GATES[name].wires))
    exec("\n".join(tape_class(eqc.loads("eqc: 1").program, has_traced_conditions=True)), names)
    add_masked(tape := names["Tape"](), Instruction(name, wires), keep)

    def rotation(gate):
        letters = dict(zip(gate.wires, gate.name, strict=True))
        return expm(-0.5j * gate.angles[0] * letters_matrix("".join(letters.get(w, "I") for w in wires)))

    found = reduce(np.matmul, map(rotation, reversed(tape.gates)))
    same_up_to_phase(found, matrix(name) if keep else np.eye(len(found)))
