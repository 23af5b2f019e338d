"""Joining a `jax.distributed` cluster, as Slurm or the user has laid it out, and leaving it."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from traceback import format_exc
from typing import NoReturn

import jax
from jax.experimental import multihost_utils

from eqc.diagnostics import INTERRUPTED, EqcError, explained
from eqc.progress import tell
from eqc.train.meeting import Cluster, meet

_SECONDS_OF_SILENCE = 30
"""After which a process counts as lost, if its machine is gone and so closes no connection."""
_SLURM_PORTS = range(61440, 65536)
_PORTS_BETWEEN_STEPS = 1021
"""Far apart, since jobs that share a node often have successive numbers."""


def find_cluster(
    processes: int | None, process: int | None, coordinator: str | None, environment: Mapping[str, str]
) -> Cluster | None:
    """None for a process on its own, as in a batch script or a shell, whatever Slurm has allotted to those.

    >>> find_cluster(None, None, None, {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"})
    >>> step = {"SLURM_STEP_NODELIST": "n[07-09,12],m1", "SLURM_NTASKS": "4", "SLURM_PROCID": "3"}
    >>> find_cluster(None, None, None, step | {"SLURM_JOB_ID": "5"})
    Cluster(processes=4, process=3, host='n07', port=61445)
    """
    processes = _number("JAX_NUM_PROCESSES", environment) if processes is None else processes
    process = _number("JAX_PROCESS_ID", environment) if process is None else process
    coordinator = coordinator or environment.get("JAX_COORDINATOR_ADDRESS") or None
    is_task = "SLURM_STEP_NODELIST" in environment and "SLURM_PTY_PORT" not in environment
    if is_task and process is None:
        tasks = int(environment.get("SLURM_STEP_NUM_TASKS") or environment.get("SLURM_NTASKS", "1"))
        if processes in (None, tasks):
            processes, process = tasks, int(environment["SLURM_PROCID"])
            coordinator = coordinator or _coordinator_of_step(environment)
    if processes == 1 or (processes, process, coordinator) == (None, None, None):
        return None
    if processes is None or process is None or not coordinator:
        help = "as in --coordinator localhost:7000 --processes 2 --process 0, and the same with --process 1"
        raise EqcError("each process needs --coordinator, --processes and --process", help=help)
    if not 0 <= process < processes:
        raise EqcError(f"--process counts from 0 to {processes - 1}, so it cannot be {process}")
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise EqcError(f"--coordinator needs the HOST:PORT of process 0, not '{coordinator}'")
    return Cluster(processes, process, host, int(port))


def _number(variable: str, environment: Mapping[str, str]) -> int | None:
    if (text := environment.get(variable, "").strip()) and not text.isdecimal():
        raise EqcError(f"{variable} is '{text}', which is not a whole number")
    return int(text) if text else None


def _coordinator_of_step(environment: Mapping[str, str]) -> str:
    """Its first node, at a port that other steps and jobs are unlikely to have."""
    nodes = re.sub(r"\[(\w+)[^]]*]", r"\1", environment["SLURM_STEP_NODELIST"])
    job, step = (int(environment.get(f"SLURM_{name}_ID", "0")) for name in ("JOB", "STEP"))
    return f"{nodes.split(',')[0]}:{_SLURM_PORTS[(job + _PORTS_BETWEEN_STEPS * step) % len(_SLURM_PORTS)]}"


@contextmanager
def cluster(
    processes: int | None = None, process: int | None = None, coordinator: str | None = None
) -> Iterator[None]:
    """Within this, all the processes of a cluster train each run together. By default they are `srun`'s.

    Enter it once, before JAX is used. An error that leaves it is printed and ends the process, since
    the others would wait for ever. For a process on its own, it does nothing.
    """
    if not (found := find_cluster(processes, process, coordinator, os.environ)):
        yield
        return
    name = f"process {found.process} of {found.processes}"
    tell([f"{name} is waiting for the others; --processes 1 trains alone"])
    found = meet(found)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow the SIGTERM of `scancel`.
    try:
        jax.distributed.initialize(
            found.address,
            found.processes,
            found.process,
            cluster_detection_method="slurm" if "SLURM_LOCALID" in os.environ else "deactivate",
            heartbeat_timeout_seconds=_SECONDS_OF_SILENCE,
            coordinator_bind_address=found.address if found.is_loopback else f"[::]:{found.port}",
        )
        # The first exchange opens the connections, which gives up unless all come to it within 30 s.
        multihost_utils.sync_global_devices("start")
        yield
    except (EqcError, OSError, MemoryError) as error:
        failure = explained(error)
        _leave(failure, failure.exit_code)
    except KeyboardInterrupt:
        _leave("\ninterrupted", INTERRUPTED)
    except SystemExit as ending:
        if not ending.code:
            raise
        if isinstance(ending.code, int):
            _leave(f"{name} exits", ending.code)
        _leave(ending.code, 1)
    except jax.errors.JaxRuntimeError as error:
        title = f"{name} stops, because a step that the processes share has failed"
        help = "if another process has stopped, see its message, and start them all again with --resume"
        _leave(EqcError(title, help=help, notes=(str(error),)), EqcError.exit_code)
    except Exception:
        _leave(format_exc(), EqcError.exit_code)


def _leave(message: object, code: int) -> NoReturn:
    """At a normal exit JAX waits for the other processes, while those wait for this one's next gradient."""
    tell([message])
    sys.stdout.flush()
    os._exit(code)
