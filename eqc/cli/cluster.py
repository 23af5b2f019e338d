"""Joining a `jax.distributed` cluster, as Slurm or the user has laid it out, and leaving it."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from traceback import format_exc
from typing import NamedTuple, NoReturn

from eqc.cli.main import INTERRUPTED, explained
from eqc.diagnostics import EqcError
from eqc.progress import tell

_SECONDS_OF_SILENCE = 30
"""After which a process counts as lost, if its machine is gone and so closes no connection."""
_LOOPBACK = ("localhost:", "127.", "[::1]:")


class Cluster(NamedTuple):
    """Without a coordinator, JAX takes the first node of Slurm's step."""

    processes: int
    process: int
    coordinator: str | None


def find_cluster(
    processes: int | None, process: int | None, coordinator: str | None, environment: Mapping[str, str]
) -> Cluster | None:
    """None for a process on its own, as in a batch script or a shell, whatever Slurm has allotted to those.

    >>> find_cluster(None, None, None, {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"})
    >>> step = {"SLURM_STEP_NODELIST": "n1", "SLURM_NTASKS": "4", "SLURM_PROCID": "3"}
    >>> find_cluster(None, None, None, step)
    Cluster(processes=4, process=3, coordinator=None)
    """
    is_task = "SLURM_STEP_NODELIST" in environment and "SLURM_PTY_PORT" not in environment
    if is_task and process is None:
        tasks = int(environment.get("SLURM_STEP_NUM_TASKS") or environment.get("SLURM_NTASKS", "1"))
        if processes in (None, tasks):
            return Cluster(tasks, int(environment["SLURM_PROCID"]), coordinator) if tasks > 1 else None
    if processes == 1 or (processes, process, coordinator) == (None, None, None):
        return None
    if processes is None or process is None or not coordinator:
        help = "as in --coordinator localhost:7000 --processes 2 --process 0, and the same with --process 1"
        raise EqcError("each process needs --coordinator, --processes and --process", help=help)
    if process >= processes:
        raise EqcError(f"--process counts from 0 to {processes - 1}, so it cannot be {process}")
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise EqcError(f"--coordinator needs the HOST:PORT of process 0, not '{coordinator}'")
    return Cluster(processes, process, coordinator)


@contextmanager
def joined(cluster: Cluster | None) -> Iterator[None]:
    """Only the first process prints results and warnings. Each prints its own error."""
    if not cluster:
        yield
        return
    import jax
    from jax.experimental.multihost_utils import sync_global_devices

    processes, process, coordinator = cluster
    tell([f"process {process} of {processes} is waiting for the others; --processes 1 trains alone"])
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow the SIGTERM of `scancel`.
    jax.distributed.initialize(
        coordinator,
        processes,
        process,
        cluster_detection_method="slurm" if "SLURM_LOCALID" in os.environ else "deactivate",
        heartbeat_timeout_seconds=_SECONDS_OF_SILENCE,
        coordinator_bind_address=coordinator if (coordinator or "").startswith(_LOOPBACK) else None,
    )
    try:
        # The first exchange opens the connections, which gives up unless all come to it within 30 s.
        sync_global_devices("start")
        with ExitStack() as silence:
            if process:
                nowhere = silence.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
                silence.enter_context(redirect_stdout(nowhere))
                silence.enter_context(redirect_stderr(nowhere))
            yield
    except (EqcError, OSError, MemoryError) as error:
        failure = explained(error)
        _leave(failure, failure.exit_code)
    except KeyboardInterrupt:
        _leave("\ninterrupted", INTERRUPTED)
    except jax.errors.JaxRuntimeError as error:
        title = f"process {process} stops, because a step that the processes share has failed"
        help = "if another process has stopped, start them all again with --resume"
        _leave(EqcError(title, help=help, notes=(str(error),)), EqcError.exit_code)
    except Exception:
        _leave(format_exc(), EqcError.exit_code)


def _leave(message: object, code: int) -> NoReturn:
    """At a normal exit JAX waits for the other processes, while those wait for this one's next gradient."""
    tell([message])
    sys.stdout.flush()
    os._exit(code)
