"""From a model to a folder of code for one backend."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from eqc.api.model import Model, Run
from eqc.backends.codegen.emit import TARGETS, load_module, model_source
from eqc.backends.codegen.jax_model import jax_source
from eqc.backends.codegen.train_script import harness_source
from eqc.backends.matrices import refuse_matrices
from eqc.backends.smoke_case import smoke_case
from eqc.backends.verify import Agreement, verify
from eqc.check.gate import require_claims
from eqc.data.sources import inputs_of
from eqc.diagnostics import EqcError, did_you_mean
from eqc.files import Inputs, OutputFolder, is_input
from eqc.frontend.compose import overridden
from eqc.frontend.load import Spec
from eqc.frontend.schema_data import SHIPPED
from eqc.ir.program import Program
from eqc.run_files import PARAMS, SPEC, npz_bytes
from eqc.samples.decode import decode
from eqc.samples.encode import Sample, encode
from eqc.samples.weights import Weights, checked_weights
from eqc.train.claims import checks_of

if TYPE_CHECKING:
    from eqc.check.report import Report

BACKENDS = (*TARGETS, "jax")
_MODEL, _HARNESS, _QASM, _REPORT, _REPORT_JSON = (
    "model.py",
    "train.py",
    "model.qasm",
    "check.txt",
    "check.json",
)


@dataclass(frozen=True)
class Build:
    """What `compile` wrote. `kept` are the files that it left as the user had edited them."""

    path: Path
    files: tuple[str, ...]
    kept: tuple[str, ...]
    report: "Report"
    agreement: Agreement
    stale_weights: bool = False
    """Whether the folder has weights from before its spec changed."""

    def __str__(self) -> str:
        written = ", ".join(name for name in self.files if name not in self.kept)
        kept = [f"kept your {name}" for name in self.kept]
        stale = [f"warning: {self.path / PARAMS} is from before the spec changed"] * self.stale_weights
        return "\n".join([f"wrote {self.path}: {written}", *kept, *stale, self.agreement.text])


def compile_model(
    model: Model,
    backend: str,
    output: str | Path | None = None,
    *,
    params: Weights | None = None,
    run: Run | None = None,
    sample: Sample | None = None,
    force: bool = False,
    unchecked: bool = False,
    inputs: Inputs | None = None,
) -> Build:
    """Check the model, write it for the backend, and run what was written if its SDK is installed.

    `params` are stored beside the code, and the check is repeated at them, on the data of `run` if one is
    given. With a `sample`, model.qasm has numbers in place of angle inputs. `inputs` are the files that
    those came from.
    """
    program = model.program
    if backend not in BACKENDS:
        help = did_you_mean(backend, BACKENDS) or f"the backends are {', '.join(BACKENDS)}"
        raise EqcError(f"there is no backend '{backend}'", help=help)
    if sample is not None and backend != "qasm3":
        raise EqcError("a sample is only for qasm3", help="the other backends' modules serve every sample")
    checks = checks_of(model.spec, params, run)
    params = None if params is None else checked_weights(program, params)
    path = Path("build", f"{model.name}-{backend}") if output is None else Path(output)
    folder = OutputFolder(path, force, {**inputs_of(model.spec), **(inputs or {})})
    texts = {_MODEL: jax_source(program, SPEC) if backend == "jax" else model_source(program, backend)}
    texts |= {_HARNESS: harness_source(model.spec), **_spec_file(model.spec, path / SPEC)}
    files = {name: text.encode() for name, text in texts.items()}
    if params is not None and not is_input(path / PARAMS, folder.inputs):
        files[PARAMS] = npz_bytes(params)
    # The harness is meant to be edited: it stays, unless eqc now has a different text for it.
    edited = (path / _HARNESS).is_file() and folder.is_edited(_HARNESS)
    kept = (_HARNESS,) if edited and not force and folder.last_wrote(_HARNESS, files[_HARNESS]) else ()
    files = {name: content for name, content in files.items() if name not in kept}
    folder.require_free([*files, _REPORT, _REPORT_JSON, *[_QASM] * (backend == "qasm3")], files)

    report = require_claims(program, checks, "compiled", unchecked)
    case = smoke_case(program)
    if backend != "jax":
        refuse_matrices(case.circuit, "OpenQASM" if backend == "qasm3" else None)
    if backend == "qasm3":
        files[_QASM] = _qasm(program, texts[_MODEL], params, sample).encode()
    files[_REPORT] = f"{report}\n".encode()
    files[_REPORT_JSON] = (json.dumps(report.to_json(), indent=2) + "\n").encode()
    stale = params is None and (path / PARAMS).exists() and _differs(path / SPEC, files.get(SPEC))
    folder.write(files)
    if _QASM not in files:
        folder.discard(_QASM)  # One from an earlier build would no longer match the spec.
    with runtime_faults():
        agreement = verify(program, backend, path / _MODEL, case)
    return Build(path, (*files, *kept), kept, report, agreement, stale)


def _differs(path: Path, content: bytes | None) -> bool:
    return content is not None and path.is_file() and path.read_bytes().splitlines() != content.splitlines()


@contextmanager
def runtime_faults(where: str = "") -> Iterator[None]:
    """An emitted module cannot raise EqcError, so it reports bad input with Python's own errors."""
    try:
        yield
    except (ValueError, IndexError, ZeroDivisionError) as error:
        raise EqcError(f"{where}{': ' * bool(where)}{error}") from None


def _qasm(program: Program, source: str, params: Weights | None, sample: Sample | None) -> str:
    module = load_module(source)
    if sample is None and program.graphs:
        raise EqcError(
            f"an OpenQASM file holds one circuit, and this one varies with '{next(iter(program.graphs))}'",
            help="give a sample with --sample; the model.py beside it then serves any other graph",
        )
    with runtime_faults():
        if sample is None:
            return str(module.symbolic().circuit)
        weights = module.init_params() if params is None else params
        return str(module.circuit(weights, **decode(program, encode(program, sample))))


def _spec_file(spec: Spec, path: Path) -> dict[str, str]:
    """The resolved spec, with its data file named so that any folder finds it."""
    if path.exists() and Path(spec.source.name).exists() and path.samefile(spec.source.name):
        if spec.overrides:
            raise EqcError(f"{path} is the spec itself, which eqc never overwrites", help="choose another -o")
        return {}
    if spec.data.file and not spec.data.file.startswith(SHIPPED):
        file = (spec.folder_of("data", "file") / Path(spec.data.file).expanduser()).absolute()
        spec = replace(
            spec, tree=overridden(spec.tree, {"data.file": json.dumps(str(file), ensure_ascii=False)})
        )
    return {SPEC: spec.to_yaml()}
