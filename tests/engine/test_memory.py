"""How much memory there is, what a simulation takes, and what happens when it does not fit."""

import subprocess
import sys

import jax
import pytest

from eqc.diagnostics import EqcError
from eqc.engine.memory import LIMIT_VARIABLE, cgroup_limits


def test_depth_adds_no_code_and_no_states(executor, case, jit):
    def measure(depth):
        given = case("ising", sizes=(1,), n=14, depth=depth, method="statevector")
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
    given = case("qm9_edu", sizes=(3, nodes, 2), method="statevector")
    with pytest.raises(EqcError, match=f"sample 1 has {nodes} qubits and needs .* GB.*{cause}"):
        given.model.using(executor=executor).apply(given.params, given.batch)


def test_a_refusal_far_past_the_limit_gives_the_true_need_and_suggests_no_more_memory(case):
    given = case(
        "eqc: 1\nqubits: q[2000]\noutputs:\n  y: expval(Z(q[0]))\n", sizes=(1,), method="statevector"
    )
    # Two states of 16 · 2^2000 bytes.
    with pytest.raises(EqcError, match=r"needs 3.67e\+594 GB") as refusal:
        given.model.using(executor="native").apply(given.params, given.batch)
    assert LIMIT_VARIABLE not in str(refusal.value)


def test_a_second_derivative_that_does_not_fit_is_refused(case, monkeypatch):
    given = case("ising", sizes=(1,), n=14, depth=1, method="statevector")
    monkeypatch.setenv(LIMIT_VARIABLE, str(3 * (16 << 14) / 1e9))
    jax.grad(given.loss("native"))(given.params)
    with pytest.raises(EqcError, match="has 14 qubits and needs"):
        jax.jit(jax.hessian(given.loss("native")))(given.params)


UNDER_ULIMIT = """
import resource, pytest, eqc, jax
model = eqc.load("ising", n=26, depth=1).using(method="statevector")
params, batch = model.init(), model.batch([{}])
jax.numpy.zeros(1).block_until_ready()
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2 * 10**9, resource.getrlimit(resource.RLIMIT_AS)[1]))
with pytest.raises(eqc.EqcError, match="has 26 qubits and needs"):
    model.apply(params, batch)
"""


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
