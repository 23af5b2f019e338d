"""The options of gradient descent, against the same steps worked out by hand."""

import numpy as np
import pytest

import eqc
from eqc.api.training import prepare
from eqc.train.descent import budget_of, descend, make_optimiser, minibatches
from eqc.train.folder import State
from eqc.train.forward import x64_mode
from eqc.train.steps import Position, Stepper

BOWL = "{eqc: 1, params: {w: 3}, outputs: {y: w ** 2}, train: {minimise: y, optimiser: sgd, epochs: 20}}"
RING = "{eqc: 1, inputs: {mol: {nodes: {degree: real}}}, params: {w: 1}, outputs: {y: w * len(mol.nodes)}}"


def test_warm_up_clipping_and_averaging_follow_their_formulas_also_when_resumed():
    settings = {"learning_rate": 0.1, "schedule": "cosine", "warmup": 0.2, "clip": 5, "average": 0.5}
    problem = prepare(eqc.loads(BOWL, **{f"train.{name}": value for name, value in settings.items()}))
    state = State(problem.weights.start, problem.weights.start)
    with x64_mode():
        for _ in zip(range(7), descend(problem, budget_of(problem), state, lambda: None), strict=False):
            pass
        list(descend(problem, budget_of(problem), state, lambda: None))
    weight = average = 3.0
    for step in range(20):
        rate = 0.025 + 0.075 * step / 4 if step < 4 else 0.05 * (1 + np.cos(np.pi * (step - 4) / 16))
        weight -= rate * min(2 * weight, 5)
        decay = min(0.5, step / (step + 9))
        average = decay * average + (1 - decay) * weight
    np.testing.assert_allclose(state.weights, [average], rtol=1e-6)


@pytest.mark.parametrize(
    ("settings", "batch_size", "epochs"),
    [
        ({"batch_nodes": 12, "budget.steps": 100}, 2, 34),
        ({"batch_nodes": 2, "budget.nodes": 3.3e3, "budget.epochs": 500}, 2, 100),
        ({"batch_nodes": 17, "budget.steps": 100}, 4, 50),
        ({"batch_nodes": 12, "batch_size": 5, "budget.arcs": 660}, 5, 10),
        ({"budget.steps": 100, "epochs": 3}, 6, 3),
    ],
)
def test_the_budget_follows_the_size_of_the_graphs(settings, batch_size, epochs):
    settings = settings | {"split.validation": 0, "split.test": 0}
    model = eqc.loads(RING, **{f"train.{name}": value for name, value in settings.items()})
    rings = [{"smiles": f"C1{'C' * k}C1", "y": k} for k in range(1, 7)]  # 33 atoms, 66 arcs
    budget = budget_of(prepare(model, rings))
    assert (budget.batch_size, budget.epochs, budget.refine) == (batch_size, epochs, 0)


def test_no_step_follows_one_that_is_not_finite(monkeypatch):
    """The processes of a cluster take different numbers at once, and must still stop at the same one."""
    monkeypatch.setattr("eqc.train.batches._MOST_KEPT_SLOTS", -1)
    monkeypatch.setattr("eqc.train.steps._SECONDS_AT_ONCE", 1e9)
    root = BOWL.replace("w ** 2", "sqrt(w)").replace("epochs: 20", "learning_rate: 11")
    problem = prepare(eqc.loads(root))
    budget, weights = budget_of(problem), problem.weights.start
    with x64_mode():
        optimiser = make_optimiser(problem, budget, 11)
        start = Position(weights, optimiser.init(weights), weights, np.int64(0), np.float64(0))
        batches = iter(5 * list(minibatches(problem, budget, 0)))
        end = Stepper(problem, optimiser, budget.batch_sizes).through(start, batches, lambda: None)
    assert (end.steps, np.isnan(end.total)) == (2, True)  # The first takes w below zero.
