"""Where a sweep's runs happen: a `concurrent.futures` executor, of local threads or of Dask workers.

Each task starts a new Python process for its run, so that even a crash costs only that run. (A process pool
would lose every run in it, and would import the caller's script again.)
"""

import hashlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, current_thread, main_thread
from traceback import format_exc
from typing import Any, NamedTuple
from uuid import uuid4

from eqc.data.readers.formats import source_files
from eqc.data.sharing import reading_once, shared_folder
from eqc.diagnostics import EqcError, printable
from eqc.engine.memory import keep_freed_memory
from eqc.engine.settings import EngineSettings
from eqc.frontend.load import Spec, parse_spec
from eqc.parallel import core_count
from eqc.progress import tell
from eqc.run_files import CHECKPOINT, INFO, PARAMS, RUN_FILES, SPEC, SPLIT
from eqc.train.folder import RunFolder

LOG = "train.log"

Files = Mapping[str, bytes]

_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
_SECONDS_TO_CONNECT = 15
_CHILD = f"import sys; from {__name__} import child_main; child_main(sys.argv[1])"
_JOB, _FAILURE = "job.pickle", "failure.pickle"


class RunFailure(NamedTuple):
    cause: str
    exit_code: int = EqcError.exit_code


Outcome = tuple[RunFailure | None, Files]
"""What went wrong, if anything, and the run's files if they were made on another machine."""
Submit = Callable[["Job"], Future[Outcome]]


@dataclass(frozen=True)
class Job:
    """One run to train or resume. `text` is its resolved spec."""

    folder: Path
    text: str
    data: Path | None = None
    skip_invalid: bool = False
    unchecked: bool = False
    units: Mapping[str, str] = field(default_factory=dict)
    """The user's own, as `--set` names them. In the spec's text, they could pass for an example's."""
    settings: EngineSettings = field(default_factory=EngineSettings)
    copy_of: Path | None = None
    """On a worker, where the user has the data."""
    samples: Any = None
    """From Python, in place of a file."""
    origin: Path | None = None
    """The run that it starts from."""
    shared: Path | None = None
    """Where the runs on this machine keep the data as arrays."""

    @property
    def source(self) -> Any:
        return self.data if self.samples is None else self.samples

    def spec(self) -> Spec:
        return parse_spec(self.text, f"{self.folder.name}.yaml", self.units)

    def is_finished(self) -> bool:
        with suppress(EqcError):
            return RunFolder(self.folder).read_info().get("status") == "finished"
        return False


class _Terminated(BaseException):
    """SIGTERM, as from `kill`, `timeout` or a batch system."""


@contextmanager
def sweeping() -> Iterator[None]:
    """Runs within this share their data. SIGTERM first stops them and removes the temporary folders."""

    def unwind(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        raise _Terminated

    is_ours = current_thread() is main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    with ExitStack() as stack:
        if is_ours:
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, unwind))
        try:
            with reading_once():
                yield
        except _Terminated:
            if is_ours:
                signal.raise_signal(signal.SIGTERM)
            raise


def run_jobs(
    jobs: Sequence[Job], at_once: int | None, scheduler: str | None
) -> Iterator[tuple[Job, RunFailure | None]]:
    """Each job with its failure, as it finishes."""
    with _cluster(jobs, scheduler) if scheduler else _this_machine(len(jobs), at_once) as submit:
        futures = {submit(job): job for job in jobs}
        for future in as_completed(futures):
            job = futures.pop(future)
            try:
                failure, files = future.result()
                _write(job.folder, files)
                if not failure:
                    (job.folder / CHECKPOINT).unlink(missing_ok=True)
            except Exception as error:  # Whatever a worker raised, or the news that it died.
                failure = _failure_of(error)
            yield job, failure


@contextmanager
def _this_machine(jobs: int, at_once: int | None) -> Iterator[Submit]:
    """By default, as many run at once as there are cores."""
    cores = core_count()
    at_once, stop = max(1, min(at_once or cores, jobs)), Event()
    with ThreadPoolExecutor(at_once) as executor:
        try:
            yield lambda job: executor.submit(lambda: (_in_child(job, max(1, cores // at_once), stop), {}))
        finally:
            executor.shutdown(wait=False, cancel_futures=True)
            stop.set()


@contextmanager
def _cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Submit]:
    """Workers need eqc but no shared disk: the data goes out, and the runs come back."""
    try:
        import distributed
    except ImportError:
        raise EqcError("--scheduler needs Dask", help="install it with: pip install 'eqc[dask]'") from None
    try:
        client = distributed.Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise EqcError(f"cannot reach the Dask scheduler at {scheduler}", label=str(cause)) from None
    with client:
        # A task that returns the data is sent once, and is run again if its worker is lost.
        data = {path: client.submit(dict, _data_files(path)) for path in {job.data for job in jobs}}
        origins = {path: client.submit(dict, _origin_files(path)) for path in {job.origin for job in jobs}}
        executor, name = client.get_executor(pure=False), f"eqc-{uuid4().hex}"
        try:
            yield lambda job: executor.submit(
                _on_worker, job, name, data[job.data], origins[job.origin], _run_files(job.folder)
            )
        finally:
            with suppress(OSError):  # The scheduler may be gone.
                executor.shutdown(wait=False)
                client.run(_clear_up, name, on_error="ignore")


def _sweep_folder(name: str, dask_worker: Any) -> Path:
    """For all the workers on one machine. Dask gives each a folder in a common scratch space."""
    return Path(dask_worker.local_directory).with_name(name)


def _clear_up(name: str, dask_worker: Any) -> None:
    shutil.rmtree(_sweep_folder(name, dask_worker), ignore_errors=True)


def _on_worker(job: Job, name: str, data: Files, origin: Files, earlier: Files) -> Outcome:
    from distributed import get_worker
    from filelock import FileLock

    (shared := _sweep_folder(name, get_worker())).mkdir(mode=0o700, exist_ok=True)
    copies = shared / hashlib.sha256(bytes(job.data or Path())).hexdigest()
    with FileLock(copies.with_suffix(".lock")):
        _write(copies, {file: content for file, content in data.items() if not (copies / file).exists()})
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "runs", job.folder.name)
        _write(folder, earlier)
        _write(Path(scratch, "origin"), origin)
        job = replace(job, folder=folder, origin=job.origin and Path(scratch, "origin"), shared=shared)
        copy = job.data and (copies / job.data.name if job.data.name in data else copies)
        return _in_child(replace(job, data=copy, copy_of=job.data), 1, Event()), _run_files(folder)


def _in_child(job: Job, threads: int, stop: Event) -> RunFailure | None:
    """The job and its failure pass through a private folder. What the process prints goes to the log."""
    job.folder.mkdir(parents=True, exist_ok=True)
    environment = {**dict.fromkeys(_THREAD_LIMITS, str(threads)), **os.environ, "PYTHONIOENCODING": "utf-8"}
    with TemporaryDirectory() as scratch, (job.folder / LOG).open("ab") as log:
        Path(scratch, _JOB).write_bytes(pickle.dumps(job))
        command = [sys.executable, "-P", "-c", _CHILD, scratch]
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            while process.poll() is None:
                if stop.wait(0.05):
                    process.terminate()
                    break
        if Path(scratch, _FAILURE).exists():
            return RunFailure(*pickle.loads(Path(scratch, _FAILURE).read_bytes()))
    return RunFailure(f"it stopped with exit code {process.returncode}") if process.returncode else None


def child_main(scratch: str) -> None:
    job = pickle.loads(Path(scratch, _JOB).read_bytes())
    keep_freed_memory(synchronous=True)
    try:
        failure = train_job(job)
    except KeyboardInterrupt:  # Ctrl-C reaches every process of the terminal.
        sys.exit("interrupted")
    if failure:
        Path(scratch, _FAILURE).write_bytes(pickle.dumps(failure))


def train_job(job: Job) -> RunFailure | None:
    from eqc.train.training import train

    shared_folder.set(job.shared)
    try:
        run = train(
            job.spec(),
            job.settings,
            job.source,
            job.folder,
            resume=True,
            unchecked=job.unchecked,
            skip_invalid=job.skip_invalid,
            progress=False,
            copy_of=job.copy_of,
            origin=job.origin,
        )
    except Exception as error:
        tell([error if isinstance(error, EqcError) else format_exc()])
        return _failure_of(error)
    tell([f"finished: {run.metrics['weights']} weights, from step {run.metrics['best_step']}"])
    return None


def _failure_of(error: Exception) -> RunFailure:
    if isinstance(error, EqcError):
        return RunFailure(printable(error.diagnostic.title), error.exit_code)
    return RunFailure(f"{type(error).__name__}: {error}")


def _data_files(path: Path | None) -> Files:
    return {file.name: file.read_bytes() for file in source_files(path)} if path else {}


def _origin_files(folder: Path | None) -> Files:
    """What starting from a run takes, also of an ensemble's members."""
    if folder is None:
        return {}
    files = (file for name in (INFO, SPEC, PARAMS, SPLIT) for file in folder.rglob(name))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _run_files(folder: Path) -> Files:
    """run.json comes last, so that a run is not called finished before all of it is written."""
    return {name: (folder / name).read_bytes() for name in (LOG, *RUN_FILES) if (folder / name).is_file()}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        RunFolder(folder).write(name, content)
