"""Where a sweep's runs happen. Each is an `eqc train` process, so that even a crash costs only that run."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

from eqc.check.report import BAD_INPUT, UNDECIDED, VIOLATED
from eqc.data.readers.formats import source_files
from eqc.diagnostics import EqcError
from eqc.train.folder import CHECKPOINT, FILES, INFO, SPEC, RunFolder

LOG = "train.log"

Files = Mapping[str, bytes]

_THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
_SECONDS_TO_CONNECT = 15


class Failure(NamedTuple):
    cause: str
    exit_code: int = BAD_INPUT


@dataclass(frozen=True)
class Job:
    """`spec` is the text of a resolved spec. `failure` says why the job cannot even start."""

    folder: Path
    spec: str
    data: Path | None
    skip_invalid: bool
    unchecked: bool
    failure: Failure | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    """The user's own, as `--set` names them. In the spec's text, they could pass for an example's."""

    def status(self) -> str:
        with suppress(EqcError):
            return str(RunFolder(self.folder).read_info().get("status"))
        return "missing"

    def run(self, threads: int, stop: Event | None = None) -> Failure | None:
        """Train or resume, and give what went wrong, if anything."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (
            TemporaryDirectory() as scratch,
            (self.folder / LOG).open("a+", encoding="utf-8", errors="replace") as log,
        ):
            start = log.tell()
            (spec := Path(scratch) / SPEC).write_text(self.spec, encoding="utf-8")
            command = [sys.executable, "-P", "-m", "eqc", "train", str(spec), f"--output={self.folder}"]
            command += [
                "--resume",
                "--quiet",
                *["--skip-invalid"] * self.skip_invalid,
                *["--unchecked"] * self.unchecked,
            ]
            command += [f"--data={self.data}"] if self.data else []
            command += [f"--set={name}={unit}" for name, unit in self.units.items()]
            environment = {**dict.fromkeys(_THREAD_LIMITS, str(threads)), **os.environ}
            with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
                while stop and process.poll() is None:
                    if stop.wait(0.05):
                        process.terminate()
                        break
            log.seek(start)
            errors = [line.removeprefix("error: ").strip() for line in log if line.startswith("error: ")]
        if not (code := process.returncode):
            return None
        if not errors:
            return Failure(f"it stopped with exit code {code}")
        return Failure(errors[-1], code if code in (VIOLATED, UNDECIDED) else BAD_INPUT)


def on_this_machine(jobs: Sequence[Job], at_once: int | None) -> Iterator[tuple[Job, Failure | None]]:
    """Each job with its failure, as it finishes. By default, as many run at once as there are cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    at_once, stop = max(1, min(at_once or cores, len(jobs))), Event()
    pool = ThreadPoolExecutor(at_once)
    try:
        futures = {pool.submit(job.run, max(1, cores // at_once), stop): job for job in jobs}
        for future in as_completed(futures):
            crash = future.exception()
            yield futures[future], Failure(str(crash)) if crash else future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[tuple[Job, Failure | None]]:
    """The same on Dask workers. They need eqc but no shared disk: data goes out, and runs come back."""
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
        sent = {path: client.submit(dict, _data_files(path)) for path in {job.data for job in jobs}}
        futures = {
            client.submit(_on_worker, job, sent[job.data], _files_in(job.folder), pure=False): job
            for job in jobs
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            try:
                error, files = future.result()
                for name in (LOG, *FILES):
                    if name in files:
                        RunFolder(job.folder).write(name, files[name])
                if not error:
                    (job.folder / CHECKPOINT).unlink(missing_ok=True)
            except Exception as failure:  # whatever a worker raised, or the news that it died
                error = Failure(f"{type(failure).__name__}: {failure}")
            yield job, error


def _on_worker(job: Job, data: Files, earlier: Files) -> tuple[Failure | None, Files]:
    with TemporaryDirectory() as scratch:
        folder, data_folder = Path(scratch, "run"), Path(scratch, "data")
        for place, files in ((folder, earlier), (data_folder, data)):
            for name, content in files.items():
                RunFolder(place).write(name, content)
        path = job.data and (data_folder / job.data.name if job.data.name in data else data_folder)
        error = replace(job, folder=folder, data=path).run(threads=1)
        files = dict(_files_in(folder))
        if path:  # the run should name the data where the user has it; a JSON string is YAML too
            here, there = str(path.resolve()), json.dumps(str(job.data))
            for name, written in ((SPEC, here), (INFO, json.dumps(here))):
                files |= (
                    {name: files[name].replace(written.encode(), there.encode())} if name in files else {}
                )
        return error, files


def _data_files(path: Path | None) -> Files:
    return {file.name: file.read_bytes() for file in source_files(path)} if path else {}


def _files_in(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in (LOG, *FILES) if (folder / name).is_file()}
