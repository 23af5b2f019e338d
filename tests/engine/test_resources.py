"""Memory, threads, devices and depth."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

from eqc.diagnostics import EqcError
from eqc.engine.memory import LIMIT_VARIABLE
from eqc.engine.statevector.native import driver, launch

# Past one tile of the native executor, with gates within tiles and across them.
LARGE = """
eqc: 1
sets: {site: 14}
inputs: {x: real}
qubits: q[site]
params: {"w[3]": 0}
circuit:
  - ry(x + i) q[i] for i in site
  - rzz(w[0] * i) q[i], q[(i + 3) % 14] for i in site
  - rx(w[1]) q[i] for i in site
  - xy(w[2]) q[0], q[13]
  - evolve(w[2] * (X(q[13]) + Z(q[13]) * Z(q[1])) / 8)
outputs:
  y: expval(sum(Z(q[i]) for i in site) + X(q[13]) * Y(q[2]))
"""


def test_a_state_of_several_tiles(case):
    case(LARGE, sizes=(1,)).verify("native")


@pytest.mark.parametrize(("spec", "samples"), [(LARGE, 1), ("qm9_edu", 40)], ids=["one state", "many"])
def test_results_do_not_depend_on_the_number_of_threads(spec, samples, case, jit, monkeypatch):
    given, results = case(spec, sizes=(8,) * samples), []
    for threads in (1, 3):
        monkeypatch.setattr(launch, "thread_count", lambda threads=threads: threads)
        results.append(jit(jax.value_and_grad(given.loss("native")))(given.params))
    jax.tree.map(np.testing.assert_array_equal, *results)


def test_calls_from_several_threads(case):
    given = case("qm9_edu", sizes=(8,) * 40)
    step = jax.jit(jax.grad(given.loss("native")))
    weights = [jax.tree.map(lambda array, k=k: array + k, given.params) for k in range(16)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda params: jax.block_until_ready(step(params)), weights))
    jax.tree.map(np.testing.assert_array_equal, together, [step(params) for params in weights])


def test_depth_adds_no_code_and_no_states(executor, case, jit):
    def measure(depth):
        given = case("ising", sizes=(1,), n=14, depth=depth)
        lowered = jit(jax.grad(given.loss(executor))).lower(given.params)
        return lowered.as_text().count("\n"), lowered.compile().memory_analysis().temp_size_in_bytes

    (shallow_code, shallow_bytes), (deep_code, deep_bytes) = measure(10), measure(100)
    assert deep_code == shallow_code
    assert deep_bytes - shallow_bytes < 3 * (16 << 14)


def test_a_batch_that_does_not_fit_is_split(case, jit, monkeypatch):
    given = case("tsp", sizes=(1,) * 5, cities=4, depth=1)
    monkeypatch.setenv(LIMIT_VARIABLE, str(40 * (16 << 4) / 1e9))
    traced = jit(given.loss("arrays")).lower(given.params).as_text()
    assert "<2x2x16xf64>" in traced and "<5x2x16xf64>" not in traced
    given.verify("arrays")


@pytest.mark.parametrize(("nodes", "cause"), [(28, "1 GB is usable"), (70, "stops at 30 qubits")])
def test_a_state_that_does_not_fit_is_refused_by_name(nodes, cause, executor, case, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "1")
    given = case("qm9_edu", sizes=(3, nodes, 2))
    with pytest.raises(EqcError, match=f"sample 1 has {nodes} qubits and needs .* GB.*{cause}"):
        given.model.using(executor=executor).apply(given.params, given.batch)


SHARDED = """
import jax, numpy as np, eqc
from eqc.engine.devices import shard
model = eqc.loads('''
eqc: 1
inputs: {x: real}
qubits: q[2]
params: {w: 0.4}
circuit: ["ry(x) q[0]", "cry(w) q[0], q[1]"]
outputs: {y: "expval(Z(q[1]))"}
''').using(executor="arrays")
params, x = model.init(), np.arange(8.0)
batch = shard(model.batch([{"x": value} for value in x]))

def loss(params, batch):
    y = model.apply(params, batch)["y"]
    return y.sum(), y

step = jax.jit(jax.grad(loss, has_aux=True)).lower(params, batch).compile()
gradient, y = step(params, batch)
assert [part.data.shape for part in y.addressable_shards] == [(2,)] * 4
assert "all-gather" not in step.as_text()
np.testing.assert_allclose(gradient["w"], -np.sin(0.4) * np.sum(np.sin(x / 2) ** 2), rtol=1e-12)

explicit = jax.NamedSharding(jax.make_mesh((4,), ("data",)), jax.P("data"))
again = model.apply(params, jax.device_put(batch, explicit))["y"]
assert again.sharding.is_equivalent_to(explicit, 1)
np.testing.assert_allclose(again, y, rtol=1e-12)
"""


def test_the_array_executor_shards_a_batch_over_devices():
    subprocess.run([sys.executable, "-c", SHARDED], env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"}, check=True)


def test_a_second_process_finds_the_kernels_compiled():
    driver.compiled(0)
    command = [sys.executable, "-c", "from eqc.engine.statevector.native.driver import compiled; compiled(0)"]
    log = subprocess.check_output(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True)
    assert "data loaded from" in log and "data saved to" not in log


def test_a_second_derivative_that_does_not_fit_is_refused(case, monkeypatch):
    given = case("ising", sizes=(1,), n=14, depth=1)
    monkeypatch.setenv(LIMIT_VARIABLE, str(3 * (16 << 14) / 1e9))
    jax.grad(given.loss("native"))(given.params)
    with pytest.raises(EqcError, match="has 14 qubits and needs"):
        jax.jit(jax.hessian(given.loss("native")))(given.params)
