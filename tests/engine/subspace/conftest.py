"""Specs around a list of statements, and what a method makes of them."""

import json

import numpy as np
import pytest

import eqc
from eqc.engine.dispatch import method_named
from eqc.engine.method import Workload
from eqc.engine.plan.host import on_host_plans


def is_measured(read):
    return "expval" in read or "probability" in read


def spec_of(state, circuit, reads, n=6):
    """Statements may use the weights w[24], the inputs x[n] and the register q[n]."""
    fields = {
        "eqc": 1,
        "constants": {"n": n},
        "inputs": {"x": "real[n]"},
        "qubits": "q[n]",
        "params": {"w[24]": "normal(0, 1)"},
        "state": state,
        "circuit": circuit,
        "outputs": {
            f"y{k}": read if is_measured(read) else f"expval({read})" for k, read in enumerate(reads)
        },
    }
    return json.dumps({key: value for key, value in fields.items() if value}, indent=1)


@pytest.fixture
def spec():
    return spec_of


@pytest.fixture
def cost():
    """It raises `Inapplicable` if the method declines."""

    def of(method, state, circuit, reads=("Z(q[0])",), n=6):
        model = eqc.loads(spec_of(state, circuit, reads, n))

        def ask(name, plan):
            return method_named(method).cost(Workload(model.program, model.program.circuits[name], n), plan)

        (found,) = on_host_plans(model.program, model.batch([{"x": np.zeros(n)}]), ask).values()
        return found

    return of


@pytest.fixture
def assert_values(case, jit):
    """Against the gate-by-gate simulator."""

    def check(method, text, samples=2, seed=0):
        made = case(text, [0] * samples, seed)
        made.assert_outputs(jit(made.model.using(method=method).apply)(made.params, made.batch))

    return check
