"""How the processes of a cluster are laid out, meet and leave."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import pytest
from jax.experimental import multihost_utils

import eqc
from eqc.diagnostics import EqcError
from eqc.train.cluster import find_cluster
from eqc.train.meeting import Cluster, meet

SCRIPT = """
import socket, sys
import eqc
from eqc.train import plots

process, port = map(int, sys.argv[1:])
plots.loss_plot = plots.parity_plot = lambda *_: b""
with eqc.cluster(2, process, f"127.0.0.1:{port}"):
    run = eqc.load("wave.yaml").train(output="run", progress=False)
    if not process:
        socket.create_server(("127.0.0.1", port)).close()  # It is free for another run.
    again = eqc.load("wave.yaml", **{"train.epochs": 0}).train(init=run, progress=False)
    assert again.params["w"] == run.params["w"] != 1
    eqc.load("wave.yaml", **{"train.seed": process}).train()
"""


def test_a_script_trains_run_after_run_and_stops_where_its_processes_differ(wave, free_port):
    commands = [[sys.executable, "-c", SCRIPT, str(k), str(free_port)] for k in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(
            lambda c: subprocess.run(c, capture_output=True, text=True, timeout=280), commands
        )
    assert (first.returncode, "differ in their train.seed" in first.stderr) == (2, True), first.stderr
    assert second.returncode


def test_all_learn_one_port_and_a_process_that_is_not_awaited_is_turned_away(free_port):
    first = Cluster(3, 0, "127.0.0.1", free_port)
    with ThreadPoolExecutor(2) as pool:
        early = [pool.submit(meet, first._replace(process=k)) for k in (1, 0)]
        with pytest.raises(EqcError, match="is waiting for process 1 of 2"):
            meet(first._replace(processes=2, process=1))
        with pytest.raises(EqcError, match=f"cannot listen at 127.0.0.1:{free_port}"):
            meet(first)
        last = meet(first._replace(process=2))
    assert [future.result().port for future in early] == [last.port] * 2 != [free_port] * 2


def test_a_process_that_is_started_again_takes_its_place(free_port):
    first = Cluster(3, 0, "127.0.0.1", free_port)
    with ThreadPoolExecutor(1) as pool:
        receiving = pool.submit(meet, first)
        with pytest.raises(EqcError):  # This waits until process 0 listens.
            meet(first._replace(processes=2, process=1))
        with socket.create_connection(("127.0.0.1", free_port)) as dead:
            dead.sendall(b"eqc process 1 of 3\n")
        with socket.create_connection(("127.0.0.1", free_port)) as again:
            again.sendall(b"eqc process 1 of 3\n")
            assert meet(first._replace(process=2)).port == int(again.recv(64)) == receiving.result().port


@pytest.mark.parametrize("process", [0, 1])
def test_the_process_that_does_not_come_is_named(process, free_port, monkeypatch, cli):
    monkeypatch.setattr("eqc.train.meeting._SECONDS_TO_WAIT", 0.2)
    options = "--processes", 2, "--process", process, "--coordinator", f"127.0.0.1:{free_port}"
    result = cli("train", "water", *options)
    assert (result.exit_code, f"process {1 - process} has not come" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("error", "start", "code"),
    [
        (ValueError("seven"), "Traceback", 2),
        (OSError(28, "No space left on device", "run"), "error: run: No space left on device", 2),
        (MemoryError(), "error: out of memory", 2),
        (SystemExit("no such file"), "no such file", 1),
        (SystemExit(3), "process 0 of 2 exits", 3),
        (SystemExit(0), "", 0),
    ],
)
def test_a_fault_of_its_own_is_not_blamed_on_another_process(error, start, code, monkeypatch, capsys):
    monkeypatch.setattr("eqc.train.cluster.meet", lambda cluster: cluster)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: None)
    monkeypatch.setattr(multihost_utils, "sync_global_devices", lambda _: None)
    monkeypatch.setattr(os, "_exit", sys.exit)
    with pytest.raises(SystemExit) as ended, eqc.cluster(2, 0, "127.0.0.1:7000"):
        raise error
    _, message = capsys.readouterr().err.split("\n", 1)
    assert (message.startswith(start), bool(message), ended.value.code) == (True, bool(start), code)
    assert "another process" not in message


STEP = {"SLURM_STEP_NODELIST": "node[1-2]", "SLURM_NTASKS": "4", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    "environment",
    [
        {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"},
        STEP | {"SLURM_NTASKS": "1"},
        STEP | {"SLURM_STEP_NUM_TASKS": "1"},
        STEP | {"SLURM_PTY_PORT": "40000"},
    ],
    ids=["batch script", "one task", "step of one task", "interactive shell"],
)
def test_a_process_without_peers_waits_for_none(environment):
    assert find_cluster(None, None, None, environment) is None


def test_variables_stand_for_the_options():
    variables = {"JAX_NUM_PROCESSES": "3", "JAX_PROCESS_ID": "2", "JAX_COORDINATOR_ADDRESS": "[::1]:7000"}
    assert find_cluster(None, None, None, variables) == Cluster(3, 2, "[::1]", 7000)
    assert find_cluster(None, 0, None, variables).process == 0
    with pytest.raises(EqcError, match="JAX_PROCESS_ID is 'one'"):
        find_cluster(None, None, None, variables | {"JAX_PROCESS_ID": "one"})


def test_options_overrule_slurm():
    assert find_cluster(1, None, None, STEP) is None
    assert find_cluster(4, None, None, STEP) == Cluster(4, 0, "node1", 61440)
    assert find_cluster(2, 1, "localhost:7000", STEP) == Cluster(2, 1, "localhost", 7000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--processes 2", "needs --coordinator"),
        ("--processes 2 --process 2 --coordinator localhost:7000", "from 0 to 1"),
        ("--processes 2 --process 0 --coordinator localhost", "HOST:PORT"),
    ],
)
def test_an_incomplete_cluster_is_refused(cli, options, message):
    result = cli("train", "water", *options.split())
    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize(
    ("nodes", "host"),
    [("n7", "n7"), ("a,b[1-2]", "a"), ("gpu[009,011-012]", "gpu009"), ("r[1-2]n[3,5]-ib,x", "r1n3-ib")],
)
def test_each_step_of_a_job_meets_at_its_first_node_on_a_port_of_its_own(nodes, host):
    job = STEP | {"SLURM_STEP_NODELIST": nodes, "SLURM_JOB_ID": "424242"}
    found = [find_cluster(None, None, None, job | {"SLURM_STEP_ID": str(k)}) for k in range(100)]
    assert {cluster.host for cluster in found} == {host}
    assert len({cluster.port for cluster in found}) == 100
