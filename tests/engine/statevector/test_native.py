"""The native executor's tiles, threads and kernel cache."""

import ctypes
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import numba
import numpy as np
import pytest

from eqc.engine import host_kernels
from eqc.engine.host_kernels import arena, keep_thread_state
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
  - evolve(w[0] * (X(q[0]) + Z(q[0]) * sum(X(q[i]) * Z(q[i + 1]) for i in 1..12)) / 20)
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


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_thread_that_python_did_not_start_can_keep_its_working_memory(is_kept):
    blocks = []

    @ctypes.CFUNCTYPE(None)
    def callback():
        if is_kept:
            keep_thread_state()
        blocks.append(arena.arrays([64])[0].base)

    @numba.cfunc("intp(intp)")
    def call_twice(_):
        callback()
        callback()
        return 0

    libc, thread = ctypes.CDLL(None), ctypes.c_void_p()
    libc.pthread_create(ctypes.byref(thread), None, call_twice.ctypes, None)
    libc.pthread_join(thread, None)
    assert (blocks[0] is blocks[1]) == is_kept


def test_a_second_process_finds_the_kernels_compiled():
    driver.compiled(0, False)
    command = [sys.executable, "-c", f"from {driver.__name__} import compiled; compiled(0, False)"]
    log = subprocess.check_output(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True)
    assert "data loaded from" in log and "data saved to" not in log


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_kernel_cache_is_replaced(suffix, kept, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def increment():
        return host_kernels._compile(lambda x: x + 1, "int64(int64)")

    increment()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    size = file.stat().st_size
    os.truncate(file, int(kept * size))
    assert increment()(1) == 2
    assert file.stat().st_size > 0.9 * size
