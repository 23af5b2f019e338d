"""The interface of a method, by way of a second one: it keeps a Bloch vector for each wire, at any width."""

import re
import subprocess
import sys
from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eqc
from eqc.engine import dispatch
from eqc.engine.apply import make_apply
from eqc.engine.method import Cost, Inapplicable, Method
from eqc.engine.plan.stages import LoopStage, PlanResults, RotationStage, is_local, is_on, leaves
from eqc.engine.shots import with_shots
from eqc.engine.structure import STRUCTURE, oversized
from eqc.ir.expressions import MAIN, Measure
from eqc.ir.nodes import rewrite
from eqc.samples.encode import stack


class ProductStates(Method):
    """For one-qubit rotations. Its structure is each sample's number of edges."""

    seen: ClassVar = []

    def structure(self, workload, plan, batch):
        edges = {name: batch[name]["edges"]["_present"].sum(axis=1) for name in workload.program.graphs}
        return super().structure(workload, plan, batch)._replace(arrays=edges)

    def cost(self, workload, plan):
        if not (is_local(plan.stages) and all(type(s) is RotationStage for s in leaves(plan.stages))):
            raise Inapplicable("it entangles")
        return Cost(1e-9 * workload.qubits, bytes_per_sample=32 * workload.qubits)

    def run(self, workload, plan):
        self.seen.append(workload)
        rows = np.arange(plan.sample.size)[:, None]
        # The expectations of I, X, Y and Z.
        state = jnp.zeros((plan.sample.size, plan.qubits, 4)) + np.array([1, 0, 0, 1])
        for site, amplitudes in plan.initial:
            axes = (plan.sample, *(axis for axis in site.wires.axes if axis is not plan.sample))
            a, b = amplitudes.spread(axes).reshape(len(rows), -1, 2).transpose(2, 0, 1)
            bloch = [2 * (a.conj() * b).real, 2 * (a.conj() * b).imag, abs(a) ** 2 - abs(b) ** 2]
            state = state.at[rows, site.wires.spread(axes).reshape(len(rows), -1), 1:].set(
                jnp.stack(bloch, -1)
            )
        state = self.apply(plan.stages, state, plan.sample, {})
        reads = [[part.spread([plan.sample]) for part in group] for group in plan.reads]
        values = jnp.concatenate([state[rows[..., None], w, k].prod(axis=-1) for w, k in reads], axis=1)
        if plan.read_weights:
            values = (values * plan.read_weights.spread([plan.sample])).sum(axis=1, keepdims=True)
        return PlanResults(values)

    def apply(self, stages, state, sample, point):
        def here(tensor):
            return jnp.asarray(tensor.spread((*point, sample)))[tuple(point.values())]

        for stage in stages:
            if isinstance(stage, LoopStage):

                def body(state, k, loop=stage):
                    return self.apply(loop.body, state, sample, point | {loop.axis: k}), None

                state = jax.lax.scan(body, state, np.arange(stage.axis.size), reverse=stage.backward)[0]
                continue
            letters, rows = here(stage.letters), np.arange(sample.size)
            wire, axis = (here(stage.site.wires) * (letters > 0)).sum(1), jnp.eye(4)[letters.sum(1), 1:]
            angle = here(stage.angles)[:, stage.column] * here(is_on(stage)) * (-2 if stage.negated else 2)
            old, cos, sin = state[rows, wire, 1:], jnp.cos(angle)[:, None], jnp.sin(angle)[:, None]
            new = cos * old + sin * jnp.cross(axis, old) + (1 - cos) * axis * old
            state = state.at[rows, wire, 1:].set(new)
        return state


@pytest.fixture
def products(monkeypatch):
    methods = {"statevector": dispatch.METHODS["statevector"], "products": f"{__name__}:ProductStates"}
    monkeypatch.setattr(dispatch, "METHODS", methods)
    monkeypatch.setattr(ProductStates, "seen", [])
    return ProductStates


WIDE = """
eqc: 1
constants: {n: 200}
inputs: {x: real}
qubits: q[n]
params: {"w[n]": "normal(0, 1)"}
state: ["prepare([cos(i * x / 2), sin(i * x / 2)]) q[i] for i in n"]
circuit:
  - ry(w[i]) q[i] for i in n if i != 64
  - evolve(x * Z(q[n - 1]))
outputs:
  z[i in n]: expval(Z(q[i]))
  ends: expval(X(q[0]) * Z(q[n - 1]) * X(q[n - 1]) * Y(q[0]))
"""


def test_a_plan_of_200_qubits_gives_the_closed_form(products):
    model, x = eqc.loads(WIDE), np.array([0.3, -1.1])
    params, batch = model.init(), model.batch([{"x": value} for value in x])

    def theory(params):
        angles = np.arange(200) * x[:, None] + params["w"] * (np.arange(200) != 64)
        # XY = iZ on the first wire, and ZX = iY on the last.
        return {"z": jnp.cos(angles), "ends": -jnp.cos(angles[:, 0]) * jnp.sin(angles[:, -1]) * np.sin(2 * x)}

    def with_gradient(function):
        def loss(params):
            outputs = function(params)
            return outputs["ends"].sum() + outputs["z"].sum(), outputs

        return jax.tree.leaves(jax.jit(jax.grad(loss, has_aux=True))(params))

    for found, expected in zip(
        with_gradient(lambda p: model.apply(p, batch)), with_gradient(theory), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


GRAPH = """
eqc: 1
inputs: {g: {nodes: {size: real}}}
qubits: q[g.nodes]
params: {w: 0.4}
circuit: ["ry(v.size) q[v] for v in g.nodes", "GATE for e in g.edges"]
outputs: {y: "sum(expval(Z(q[e.source]) * Z(q[e.target])) for e in g.edges)"}
"""
SEPARABLE, ENTANGLED = (
    GRAPH.replace("GATE", g) for g in ("rx(w) q[e.source]", "cx q[e.source], q[e.target]")
)


@pytest.mark.parametrize(("spec", "runs"), [(SEPARABLE, True), (ENTANGLED, False)])
def test_auto_takes_the_cheapest_method_that_applies(spec, runs, products, case):
    given = case(spec, sizes=(3, 13))
    given.assert_outputs(given.model.apply(given.params, given.batch))
    assert bool(products.seen) == runs


def test_a_method_can_be_forced(products, case):
    given = case(SEPARABLE)
    jax.eval_shape(given.model.using(method="statevector").apply, given.params, given.batch)
    assert not products.seen
    with pytest.raises(eqc.EqcError, match="'products' does not apply"):
        case(ENTANGLED).model.using(method="products").apply(given.params, given.batch)
    with pytest.raises(eqc.EqcError, match="no method 'product'"):
        given.model.using(method="product")


def test_a_method_gets_the_structure_that_it_made_on_the_host(products, case):
    given = case(SEPARABLE, sizes=(3, 13))
    edges = [len(sample["g"]["edges"]) for sample in given.samples]
    assert given.batch[STRUCTURE][MAIN]["products"]["g"].tolist() == edges
    jax.eval_shape(given.model.apply, given.params, given.batch)
    assert products.seen[0].structure["g"].shape == (len(edges),)


def test_the_loader_asks_the_methods_and_a_refusal_has_the_cheapest_need(products, case):
    given = case(SEPARABLE, sizes=(2, 50))
    program, batch = given.model.program, stack(given.model.program, given.samples)
    [(row, refusal)] = oversized(program, batch, "statevector", 10**9).items()
    assert row == 1 and re.search(r"50 qubits.*stops at 30", str(refusal))
    assert not oversized(program, batch, "auto", 10**9)
    assert "needs 1.6e-06 GB to simulate by the method 'products'" in str(
        oversized(program, batch, "auto", 1000)[1]
    )


def test_the_host_step_loads_no_jax_and_the_tape_no_numba():
    script = (
        "import sys, eqc.engine.structure; assert 'jax' not in sys.modules\n"
        "import eqc.engine.statevector.tape; assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def two_circuits(first, second):
    """One program with the circuits and outputs of two."""

    def renamed(node):
        return replace(node, circuit="second") if isinstance(node, Measure) else node

    circuits = {**first.circuits, "second": replace(second.main, name="second")}
    outputs = {name: rewrite(output, renamed) for name, output in second.outputs.items()}
    return replace(first, circuits=circuits, outputs={**first.outputs, **outputs})


HEAD = "eqc: 1\ninputs: {x: real}\nparams: {w: 0.4}\n"


def test_each_measured_circuit_runs_on_wires_of_its_own(executor, assert_same):
    first = eqc.loads(
        HEAD + "qubits: q[2]\ncircuit: ['ry(x) q[0]', 'cry(w) q[0], q[1]']\n"
        "outputs: {a: 'mean(expval(Z(q[i])) for i in 2)'}"
    )
    second = eqc.loads(
        HEAD + "qubits: r[3]\ncircuit: ['rxx(w * x) r[0], r[2]']\n"
        "outputs: {b: 'expval(Z(r[2]))', c: 'probability(Z(r[0]), -1)'}"
    )
    x = np.array([0.5, 2.0])
    apply = make_apply(two_circuits(first.program, second.program), executor)
    batch = first.batch([{"x": value} for value in x])

    def theory(w):
        target = np.cos(x / 2) ** 2 + np.sin(x / 2) ** 2 * jnp.cos(w)
        return {"a": (np.cos(x) + target) / 2, "b": jnp.cos(w * x), "c": jnp.sin(w * x / 2) ** 2}

    def with_slopes(function):
        return jax.jit(lambda w: (function(w), jax.jacrev(function)(w)))(np.float64(0.4))

    assert_same(with_slopes(lambda w: apply({"w": w}, batch)), with_slopes(theory))


def test_two_circuits_get_independent_shots():
    models = [
        eqc.loads(HEAD + f"qubits: {q}\ncircuit: [h {q}]\noutputs: {{y{q}: expval(Z({q}))}}") for q in "qr"
    ]
    batch = with_shots(models[0].batch([{"x": 0}] * 400), 1, jax.random.key(0))
    outputs = make_apply(two_circuits(*(model.program for model in models)))(models[0].init(), batch)
    assert set(outputs["yr"].tolist()) == {-1, 1}
    assert abs(np.mean(outputs["yq"] * outputs["yr"])) < 0.2
