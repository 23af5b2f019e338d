"""`eqc compile`: from a spec to a folder of code for one backend."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eqc.backends.codegen.emit import MODEL_FILE, RUNTIME_FILE, jax_source, model_definition, module_sources
from eqc.backends.codegen.train_script import harness_source
from eqc.backends.refusals import portable_errors, refuse_matrices
from eqc.backends.targets import BACKENDS, qasm3
from eqc.backends.verify import Agreement, SmokeCase, smoke_case, verify
from eqc.data.sources import inputs_of
from eqc.diagnostics import EqcError, did_you_mean
from eqc.files import Inputs, OutputFolder, is_input
from eqc.frontend.compose import overridden
from eqc.frontend.load import Spec, load_spec
from eqc.frontend.schema import SHIPPED
from eqc.ir.program import Program
from eqc.portable.batches import FixedCircuit
from eqc.portable.dynamic import DynamicModel
from eqc.portable.inputs import read_inputs, read_weights
from eqc.portable.rounds import Evaluation
from eqc.run_files import PARAMS, SPEC, npz_bytes
from eqc.samples.decode import decode
from eqc.samples.encode import Sample, encode
from eqc.samples.weights import Weights, checked_weights

if TYPE_CHECKING:
    from eqc.check.report import Report

QASM_FILE, _HARNESS = "model.qasm", "train.py"
_REPORT, _REPORT_JSON = "check.txt", "check.json"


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
        lines = [f"wrote {self.path}: {written}", *(f"kept your {name}" for name in self.kept)]
        if self.stale_weights:
            lines.append(f"warning: {self.path / PARAMS} is from before the spec changed")
        return "\n".join([*lines, self.agreement.text])


def build(
    spec: Spec,
    backend: str,
    output: str | Path | None = None,
    *,
    check: Callable[[], "Report"],
    params: Weights | None = None,
    sample: Sample | None = None,
    force: bool = False,
    inputs: Inputs | None = None,
) -> Build:
    """Write the spec for the backend, and run what was written if its SDK is installed.

    `check` gives the report to store, or raises to refuse the model. It is slow, so it is called only once
    the folder is known to be free. `params` are stored beside the code. With a `sample`, model.qasm has
    numbers in place of angle inputs. `inputs` are the files that those came from, which are never replaced.
    """
    program = spec.program
    if backend not in BACKENDS:
        help = did_you_mean(backend, BACKENDS) or f"the backends are {', '.join(BACKENDS)}"
        raise EqcError(f"there is no backend '{backend}'", help=help)
    is_qasm = backend == "qasm3"
    if sample is not None and not is_qasm:
        raise EqcError("a sample is only for qasm3", help="the other backends' modules serve every sample")
    params = None if params is None else checked_weights(program, params)
    path = Path("build", f"{program.name}-{backend}") if output is None else Path(output)
    folder = OutputFolder(path, force, {**inputs_of(spec), **(inputs or {})})
    files = _sources(spec, backend, params, folder)
    kept = (_HARNESS,) if _keeps_harness(folder, backend, files[_HARNESS]) else ()
    files = {name: content for name, content in files.items() if name not in kept}
    to_come = [_REPORT, _REPORT_JSON, QASM_FILE] if is_qasm else [_REPORT, _REPORT_JSON]
    folder.require_free([*files, *to_come], files)

    report, case = check(), smoke_case(program)
    if backend != "jax":
        refuse_matrices(case.all_operations, "OpenQASM" if is_qasm else None)
    if is_qasm:
        files[QASM_FILE] = _qasm(program, params, sample, case).encode()
    files[_REPORT] = f"{report}\n".encode()
    files[_REPORT_JSON] = (json.dumps(report.to_json(), indent=2) + "\n").encode()
    stale = params is None and (path / PARAMS).exists() and _differs(path / SPEC, files.get(SPEC))
    folder.write(files)
    for name in {QASM_FILE, RUNTIME_FILE} - set(files):
        folder.discard(name)  # One from an earlier build would no longer match the spec.
    with portable_errors():
        agreement = verify(path / MODEL_FILE, backend, case)
    return Build(path, (*files, *kept), kept, report, agreement, stale)


def model_sources(program: Program, backend: str) -> dict[str, str]:
    return {MODEL_FILE: jax_source(program)} if backend == "jax" else module_sources(program, backend)


def _sources(spec: Spec, backend: str, params: Weights | None, folder: OutputFolder) -> dict[str, bytes]:
    """The files that are known before the check."""
    harness = harness_source(spec, backend)
    texts = {
        **model_sources(spec.program, backend),
        _HARNESS: harness,
        **_spec_file(spec, folder.path / SPEC),
    }
    files = {name: text.encode() for name, text in texts.items()}
    if params is not None and not is_input(folder.path / PARAMS, folder.inputs):
        files[PARAMS] = npz_bytes(params)
    return files


def _keeps_harness(folder: OutputFolder, backend: str, wanted: bytes) -> bool:
    """train.py is meant to be edited: the user's stays, unless the spec's training settings have changed."""
    if folder.force or not (folder.path / _HARNESS).is_file() or not folder.is_edited(_HARNESS):
        return False
    if folder.last_wrote(_HARNESS, wanted):
        return True
    # Another version of eqc may have written other text for the same settings.
    with suppress(EqcError):
        return (
            not folder.is_edited(SPEC)
            and harness_source(load_spec(folder.path / SPEC), backend).encode() == wanted
        )
    return False


def _differs(path: Path, content: bytes | None) -> bool:
    return content is not None and path.is_file() and path.read_bytes().splitlines() != content.splitlines()


def _qasm(program: Program, params: Weights | None, sample: Sample | None, case: SmokeCase) -> str:
    if program.called:
        return _first_run(program, params, sample, case)
    if sample is None and program.graphs:
        raise EqcError(
            f"an OpenQASM file holds one circuit, and this one varies with '{next(iter(program.graphs))}'",
            help="give a sample with --sample; the model.py beside it then serves any other graph",
        )
    model = model_definition(program)
    with portable_errors():
        if sample is None:
            return str(qasm3.symbolic(model).circuit)
        weights = model.init_params() if params is None else params
        inputs = decode(program, encode(program, sample))
        return qasm3.to_qasm(DynamicModel(model, weights, inputs), numeric=True)


def _first_run(program: Program, params: Weights | None, sample: Sample | None, case: SmokeCase) -> str:
    """The OpenQASM of the first circuit that a model with calls runs, since a file holds only one."""
    model = model_definition(program)
    weights = case.weights if sample is None else model.init_params() if params is None else params
    inputs = decode(program, case.sample if sample is None else encode(program, sample))
    with portable_errors():
        given = read_weights(weights, model.weights), read_inputs(inputs, model.inputs)
        evaluation = Evaluation(model, *given, np.arange(1), {}, by_means=False)
        evaluation.advance()
        first = next(iter(evaluation.waiting.values()), FixedCircuit([], 0, []))
        text = qasm3.to_qasm(first, numeric=sample is not None)
    return f"{text}// This is the first circuit that the model runs. `predict` in model.py runs them all.\n"


def _spec_file(spec: Spec, path: Path) -> dict[str, str]:
    """The resolved spec, with its data file named so that any folder finds it."""
    if path.exists() and Path(spec.source.name).exists() and path.samefile(spec.source.name):
        if spec.overrides:
            raise EqcError(f"{path} is the spec itself, which eqc never overwrites", help="choose another -o")
        return {}
    if spec.data.file and not spec.data.file.startswith(SHIPPED):
        file = (spec.folder_of("data", "file") / Path(spec.data.file).expanduser()).absolute()
        quoted = json.dumps(str(file), ensure_ascii=False)
        spec = replace(spec, tree=overridden(spec.tree, {"data.file": quoted}))
    return {SPEC: spec.to_yaml()}
