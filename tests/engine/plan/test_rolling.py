"""Separately written statements and terms, against the simulator that runs them as written."""

import jax
import numpy as np
import pytest

WIRES = 4


def pasted(count, seed=0, named=False):
    rng = np.random.default_rng(seed)

    def weight(k):
        return f"w{k}" if named else f"w[{k}]"

    def wires(count):
        return [f"q[{wire}]" for wire in rng.choice(WIRES, count, replace=False)]

    def string():
        return " * ".join(f"{rng.choice(list('XYZ'))}({wire})" for wire in wires(rng.integers(1, 4)))

    def statement(k):
        w, x, (a, b) = weight(k), f"x[{k % 3}]", wires(2)
        angles = [f"{w} * {x}", f"sum({w} * x[i] for i in 3)", f"({w} * sqrt({x}) if {x} > 0 else {k})"]
        return rng.choice(
            [
                f"ry({rng.choice(angles)}) {a}",
                f"cx {a}, {b}",
                f"rv([{w}, {x}, 0.2]) {a}",
                f"pair({w}, {a}, {b})",
                f"rz({w} * x[i]) q[i] for i in 3 if x[i] > {k / count}",
                f"evolve(-{w} * {string()})",
            ]
        )

    lines = [f"rx({weight(k)}) q[{k % WIRES}]" for k in range(6)] + [statement(k) for k in range(count)]
    hamiltonian = " - ".join(f"{rng.random() / 9:.3f} * {weight(k)} * {string()}" for k in range(count))
    names = map(weight, range(count)) if named else [weight(count)]
    return f"""
eqc: 1
inputs: {{x: "real[3]"}}
qubits: q[{WIRES}]
params: {dict.fromkeys(names, 0)}
blocks:
  pair(t, a, b): ["crx(t) a, b", "h b"]
circuit: {[*map(str, lines), f"evolve({hamiltonian} + SS(q[0], q[1]), steps=1)"]}
outputs:
  energy: expval({hamiltonian} + 2)
  parts: {" + ".join(f"{weight(k)} * expval({string()})" for k in range(count))}
"""


@pytest.mark.parametrize("named", [False, True])
def test_values_and_gradients(named, case):
    case(pasted(60, seed=int(named), named=named), sizes=(1, 1, 1), method="statevector").verify("native")


def test_twice_the_statements_trace_no_more_operations(case):
    def operations(count):
        gates = [f"r{'xyz'[k % 3]}({k} * x) q[{k % 4}]" for k in range(count)]
        spec = (
            f"eqc: 1\ninputs: {{x: real}}\nqubits: q[4]\ncircuit: {gates}\noutputs: {{y: 'expval(Z(q[0]))'}}"
        )
        given = case(spec, sizes=(1,), method="statevector")
        return str(jax.make_jaxpr(given.model.apply)(given.params, given.batch)).count(" = ")

    assert operations(60) == operations(30)


def test_second_derivatives_by_many_named_weights(case, jit):
    names = [f"w{k}" for k in range(50)]
    given = case(
        f"eqc: 1\nqubits: q\nparams: {dict.fromkeys(names, 0)}\n"
        f"circuit: {[f'rx({k} * {name}) q' for k, name in enumerate(names)]}\noutputs: {{y: expval(Z(q))}}",
        sizes=(1,),
        method="statevector",
    )
    slope = jax.grad(lambda params: given.model.apply(params, given.batch)["y"][0])
    found = jit(jax.jacrev(lambda params: [slope(params)[name] for name in names[2:4]]))(given.params)
    angle = sum(k * given.params[name] for k, name in enumerate(names))
    expected = -np.cos(angle) * np.outer([2, 3], range(50))
    np.testing.assert_allclose([[row[name] for name in names] for row in found], expected, 0, 1e-9)
