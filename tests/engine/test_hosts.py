"""The engine on machines and in programs that are not the usual ones."""

import os
import subprocess
import sys

import jax
import numba
import numpy as np
import pytest

import eqc
from eqc.engine.memory import cgroup_limits
from eqc.engine.statevector.native import driver

SPEC = """
eqc: 1
inputs: {x: real}
qubits: q[2]
params: {w: 0.4}
circuit: ["ry(x) q[0]", "cry(w) q[0], q[1]"]
outputs: {y: "expval(Z(q[1]))"}
"""

MAPPED = """
import jax, numpy as np, pytest, eqc
from jax import P
model = eqc.loads('''
eqc: 1
inputs: {x: real, k: 0..1}
qubits: q[2]
params: {w: 0.4}
circuit:
  - for d in 2: ["ry(x) q[0]", "rx(w * d) q[0]"]
  - cry(w) q[k], q[1 - k]
  - evolve(x * X(q[0]) + w * Z(q[0]) * Z(q[1]))
outputs: {y: "expval(Z(q[1])) * expval(X(q[0]))"}
''')
params, batch = model.init(), model.batch([{"x": x / 8, "k": x % 2} for x in range(8)])
mesh = jax.make_mesh((2,), ("data",))
spread = jax.device_put(batch, jax.NamedSharding(mesh, P("data")))
mapped = lambda function: jax.shard_map(function, mesh=mesh, in_specs=(P(), P("data")), out_specs=P())
quick_jit = lambda function: jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})
expected = None
for executor in ("native", "arrays"):
    part = lambda params, batch: model.using(executor=executor).apply(params, batch)["y"].sum()
    whole = lambda params, batch: jax.lax.psum(part(params, batch), "data")
    expected = expected or quick_jit(jax.value_and_grad(part))(params, batch)
    with jax.set_mesh(mesh):
        for step in (jax.value_and_grad(mapped(whole)), mapped(jax.value_and_grad(whole))):
            found = quick_jit(step)(params, spread)
            np.testing.assert_allclose(jax.tree.leaves(found), jax.tree.leaves(expected), rtol=1e-12)
        with pytest.raises(ValueError, match="require replication"):
            jax.eval_shape(mapped(part), params, spread)
"""

UNDER_ULIMIT = """
import resource, pytest, eqc, jax
model = eqc.load("ising", n=26, depth=1)
params, batch = model.init(), model.batch([{}])
jax.numpy.zeros(1).block_until_ready()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2 * 10**9, resource.getrlimit(resource.RLIMIT_AS)[1]))
with pytest.raises(eqc.EqcError, match="has 26 qubits and needs"):
    model.apply(params, batch)
"""


def test_shard_map_differentiates_and_misses_no_psum():
    subprocess.run([sys.executable, "-c", MAPPED], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_state_past_the_address_space_limit_is_refused():
    subprocess.run([sys.executable, "-c", UNDER_ULIMIT], check=True)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/slurm/job_7/step_0", {"slurm/memory.max": "9000", "slurm/job_7/memory.max": "4000\n"}),
        ("0::/slurm/job_7", {"slurm/job_7/memory.max": "max", "slurm/memory.max": "4000"}),
        ("0::/not/mounted/here", {"memory.max": "4000"}),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/uid_1/job_7/step_0\n0::/",
            {
                "memory/memory.limit_in_bytes": "9223372036854771712",
                "memory/slurm/uid_1/job_7/memory.limit_in_bytes": "4000",
                "memory/other/memory.limit_in_bytes": "10",
            },
        ),
    ],
)
def test_the_tightest_limit_among_nested_control_groups(membership, limits, tmp_path):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(cgroup_limits(tmp_path)) == 4000
    assert not list(cgroup_limits(tmp_path / "no cgroups"))


def test_only_the_array_executor_is_lowered_for_a_gpu():
    def lowered(executor):
        model = eqc.loads(SPEC).using(executor=executor)
        traced = jax.jit(model.apply).trace(model.init(), model.batch([{"x": 1.0}]))
        return traced.lower(lowering_platforms=("cuda",)).as_text()

    assert "callback" not in lowered("arrays")
    with pytest.raises(eqc.EqcError, match=r"only on a CPU.*cuda"):
        lowered("native")


def test_without_numbas_compiler_the_array_executor_stands_in(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    model = eqc.loads(SPEC)
    params, batch = model.init(), model.batch([{"x": np.pi}])
    assert "callback" not in jax.jit(model.apply).lower(params, batch).as_text()
    assert model.apply(params, batch)["y"] == pytest.approx(np.cos(0.4))
    with pytest.raises(eqc.EqcError, match="NUMBA_DISABLE_JIT"):
        model.using(executor="native").apply(params, batch)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_kernel_cache_is_replaced(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(driver, "_entry_point", lambda: lambda x: x + 1)
    monkeypatch.setattr(driver, "_signature", lambda _: "int64(int64)")
    driver._compile.__wrapped__(0)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    size = file.stat().st_size
    os.truncate(file, int(kept * size))
    assert driver._compile.__wrapped__(0)(1) == 2
    assert file.stat().st_size > 0.9 * size
