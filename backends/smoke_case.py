"""Random weights and a small random sample, to try a model's emitted code on."""

from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from eqc.circuit.instance import Instance, numbers_in
from eqc.diagnostics import EqcError
from eqc.interpret.evaluate import evaluate_outputs
from eqc.ir.program import Input, Program
from eqc.samples.draw import random_sample
from eqc.samples.dry_run import stand_in
from eqc.samples.encode import Batch
from eqc.samples.retry import DRAWS

_QUICK_QUBITS = 10


class SmokeCase(Instance):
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
