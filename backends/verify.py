"""Running an emitted module against eqc's own result, at random weights and a small random sample."""

import runpy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eqc.circuit.batched import run_if_small
from eqc.circuit.calls import record
from eqc.circuit.instance import Instance, numbers_in
from eqc.circuit.operations import Operation
from eqc.circuit.reference import simulate
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate_outputs
from eqc.interpret.scope import Scope
from eqc.ir.program import Input, Program
from eqc.limits import TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.decode import decode
from eqc.samples.draw import random_sample
from eqc.samples.dry_run import stand_in
from eqc.samples.encode import Batch
from eqc.samples.retry import DRAWS

_QUICK_QUBITS = 10
_MOST_QUBITS, _MOST_GATES = 16, 20_000
# What runs a backend's output, where that is not the package of the same name.
_RUNNERS = {"qasm3": "qiskit_qasm3_import"}


class SmokeCase(Instance):
    @property
    def scope(self) -> Scope:
        return replace(super().scope, calls=run_if_small)

    @cached_property
    def runs(self) -> list[Instance]:
        """For each call of a circuit, its first run, as an instance of its own."""
        calls = record(self).calls if self.program.called else []
        return [call.alone(0, self) for call in calls if call.count]

    @property
    def all_operations(self) -> list[Operation]:
        return [operation for part in (self, *self.runs) for operation in part.operations]

    @cached_property
    def is_defined(self) -> bool:
        """Whether every angle and output is a finite number."""
        outputs = evaluate_outputs(replace(self.scope, measurement=stand_in))
        values = [numbers_in(self.operations), *(output.data for output in outputs.values())]
        return all(np.isfinite(value).all() for value in values)


def smoke_case(program: Program, seed: int = 0) -> SmokeCase:
    """A case where the model is defined, if one of a few draws gives that."""
    rng = np.random.default_rng(seed)
    found: SmokeCase | EqcError
    # A root or an arccosine may be undefined outside 0 to 1, or far from the initial weights.
    for squash, draw, number in product((False, True), DRAWS.values(), range(2)):
        weights = draw(program, rng, number)
        cases = [SmokeCase(program, weights, random_sample(program, rng, nodes)) for nodes in (5, 4, 3)]
        case = next((case for case in cases if case.qubits <= _QUICK_QUBITS), cases[-1])
        found = replace(case, sample=_squashed(program, case.sample)) if squash else case
        try:
            if found.is_defined:
                return found
        except EqcError as error:
            found = error
    if isinstance(found, EqcError):
        raise found
    return found


def _squashed(program: Program, sample: Batch) -> Batch:
    """The sample, with each real input that has no declared range moved between 0 and 1."""
    free = [
        name
        for name, x in program.inputs.items()
        if isinstance(x, Input) and x == Input(name, "real", x.dims, x.symmetric)
    ]
    return sample | {name: np.abs(np.tanh(sample[name])) for name in free}


class Agreement(NamedTuple):
    """How closely an emitted module agrees with eqc. `difference` is None if it could not be run."""

    difference: float | None
    text: str


def verify(module: Path, backend: str, case: SmokeCase) -> Agreement:
    """Run a written model.py on the case. It is an error if the reference simulator disagrees."""
    package = _RUNNERS.get(backend, backend)
    try:
        sdk = import_module(package)
    except ImportError:
        return Agreement(None, f"not run: {package} is not installed (pip install 'eqc[{backend}]')")
    emitted, sample = runpy.run_path(str(module)), decode(case.program, case.sample)
    if not case.is_defined:
        return Agreement(None, "not compared with eqc: the model is undefined at each random input tried")
    qubits, gates = max(part.qubits for part in (case, *case.runs)), len(case.all_operations)
    if qubits > _MOST_QUBITS or gates > _MOST_GATES:
        size = f"{qubits} qubits and {gates:,} gates"
        return Agreement(None, f"loaded in {package}, but not compared with eqc: {size} would take too long")
    expected = simulate(case.program, case.weights, case.sample)
    predict = partial(_from_qasm, sdk, emitted) if backend == "qasm3" else emitted["predict"]
    found = predict(case.weights, **sample)
    difference = _largest_difference(found, expected)
    if not difference <= TOLERANCE:
        raise EqcError(
            f"{module} differs from eqc's own result by {difference:.1e}: do not use it",
            help="this is a fault in eqc, or in this version of the SDK; please report it with the spec",
        )
    return Agreement(
        difference, f"agrees with eqc to {difference:.1e} in {package}, at random weights and inputs"
    )


def _largest_difference(found: Mapping[str, Array], expected: Mapping[str, Array]) -> float:
    """The largest difference, relative for outputs above 1. NaN if only one side is undefined."""
    gaps = [0.0]
    for name, wanted in expected.items():
        given = np.asarray(found[name])
        if given.shape != wanted.shape:
            return np.inf
        alike = (given == wanted) | (np.isnan(given) & np.isnan(wanted))
        gaps += (np.abs(given[~alike] - wanted[~alike]) / np.maximum(1, np.abs(wanted[~alike]))).tolist()
    return float(np.max(gaps))


def _from_qasm(importer: Any, emitted: Mapping[str, Any], params: Any, /, **sample: Any) -> Any:
    """The outputs, from the module's OpenQASM text as Qiskit reads it."""
    from qiskit.quantum_info import Statevector

    from eqc.backends.targets.qiskit import to_sparse_pauli

    def run(texts: Sequence[str], observables: Sequence[Any]) -> Any:
        for text, own in zip(texts, observables, strict=True):
            state = Statevector(parsed := importer.parse(text))
            sums = (to_sparse_pauli(terms, parsed.num_qubits) for terms in own)
            yield [state.expectation_value(operator).real for operator in sums]

    if emitted["MODEL"].calls:
        return emitted["predict"](params, **sample, **{_free_name("run", sample): run})
    bound = emitted["rt"].BoundModel(emitted["MODEL"], params, sample)
    parsed = importer.parse(emitted["circuit"](params, **sample))
    state = _followed(
        Statevector.from_int(0, 2**parsed.num_qubits), parsed, range(parsed.num_qubits), parsed.clbits
    )
    return bound.outputs(
        [state.expectation_value(to_sparse_pauli(o.terms(), bound.qubits)).real for o in bound.observables]
    )


def _free_name(option: str, inputs: Mapping[str, Any]) -> str:
    """An option that is named like an input gains an underscore."""
    return _free_name(f"{option}_", inputs) if option in inputs else option


def _followed(state: Any, circuit: Any, wires: Sequence[int], bits: Sequence[Any]) -> Any:
    """The state after a Qiskit circuit, where a test of bit k is deferred to a control by wire k."""
    for step in circuit.data:
        on = [wires[circuit.find_bit(qubit).index] for qubit in step.qubits]
        if step.name == "if_else":
            (bit, value), (body,) = step.operation.condition, step.operation.blocks
            holds = (np.arange(state.dim) >> bits.index(bit) & 1) == value
            state = type(state)(np.where(holds, _followed(state, body, on, bits).data, state.data))
        elif step.name != "measure":
            state = state.evolve(step.operation, on)
    return state
