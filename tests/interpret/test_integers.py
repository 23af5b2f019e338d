"""Whole numbers between 53 and 64 bits keep every digit, however they are written."""

import numpy as np
import pytest

import eqc
from eqc.circuit.reference import simulate
from eqc.samples.encode import encode
from tests.emitted import emitted_module

K, ODD = 1_999_999_999, 2**53 + 1
HEAD = f"""eqc 1
const small = 2 ** 31 - 1; const large = 2 ** 61 - 1; const written = {ODD}
input k: [1, {K}]; input id: [1, {ODD}]
"""
EXACT = {
    f"{ODD} % 10": ODD % 10,
    f"({ODD} + k) % 10": (ODD + K) % 10,
    "written % 10": ODD % 10,
    "id % 10": ODD % 10,
    "large % 10": (2**61 - 1) % 10,
    "k * k % small": K**2 % (2**31 - 1),
    "k * k % large % 1009": K**2 % (2**61 - 1) % 1009,
    "dot([k, 1], [k, 1]) % 1009": (K**2 + 1) % 1009,
    "([[k, 1], [0, 1]] @ [k, 2])[0] % 1009": (K**2 + 2) % 1009,
    "concat([k * k], [1])[0] % 1009": K**2 % 1009,
    "sin(100000000000000000000) + 100000000000000000000 * k / 1e29": np.sin(1e20) + K / 1e9,
}


@pytest.mark.parametrize("way", ["plain", "traced", "emitted"])
def test_against_pythons_integers(way):
    model = eqc.loads(HEAD + "\n".join(f"output y{k} = {text}" for k, text in enumerate(EXACT)), "spec.eqc")
    sample = {"k": K, "id": ODD}
    if way == "plain":
        found = simulate(model.program, {}, encode(model.program, sample))
    elif way == "traced":
        found = model.apply({}, model.batch([sample]))
    else:
        found = emitted_module(model.program, "cirq").predict({}, **sample)
    values = {text: np.asarray(found[f"y{k}"]).item() for k, text in enumerate(EXACT)}
    assert values == pytest.approx(EXACT, rel=1e-14)


@pytest.mark.parametrize("text", ["100000000000000000001 % 10", f"dot([{K}, 1], [{ODD}, 1]) % 10"])
def test_lost_digits_are_refused(text):
    with pytest.raises(eqc.EqcError, match="every digit"):
        eqc.loads(f"eqc 1; output y = {text}", "spec.eqc")


def test_real_inputs_may_be_python_objects():
    program = eqc.loads("eqc 1; input x: real[2]", "spec.eqc").program
    for value in ([10**30, 0.5], np.array([1e30, 0.5], object)):
        assert encode(program, {"x": value})["x"].tolist() == [1e30, 0.5]
    for value in ([10**400, 0.5], [None, 0.5], np.array(["1", 0.5], object)):
        with pytest.raises(eqc.EqcError, match="real numbers"):
            encode(program, {"x": value})
