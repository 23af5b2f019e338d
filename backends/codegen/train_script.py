"""The text of `train.py`: a short optax loop over eqc's engine, for users to edit."""

from string import Template

from eqc.frontend.load import Spec
from eqc.run_files import SPEC

# Only numbers and eqc's own words are filled in, so nothing from a spec can become code.
_HARNESS = Template('''\
"""Train the model in $spec_file, and write the params.npz that model.py loads.

Usage: python train.py [DATA] [--target COLUMN] [--backend SDK] [--noise NAME] [--shots N] [--init RUN]

Without a backend, eqc's own engine runs the circuits, which is far faster. For a device of your own,
call train(sampler=..., shots=...), or give an estimator or a device, as to model.predict.

This file is yours to edit. `eqc train` does the same with checkpoints, metrics and plots.
"""

import argparse
import math
from pathlib import Path

import jax
import optax

import eqc
from eqc.api.training import prepare
from eqc.train import harness

HERE = Path(__file__).parent
EPOCHS = $epochs
BATCH_SIZE = $batch_size
LEARNING_RATE = $learning_rate
AVERAGE = $average  # the decay of the weights' moving average, which is validated and kept
PATIENCE = $patience  # epochs without a lower validation loss, after which descent stops
REFINE = $refine


def train(data=None, epochs=EPOCHS, refine=REFINE, skip_invalid=False, **options):
    # The problem holds the split data, the target scaling, and the loss that the spec asks for.
    problem = prepare(eqc.load(HERE / "$spec_file"), data, skip_invalid, infer=True, **options)
    budget = harness.budget_of(problem, epochs=epochs, batch_size=BATCH_SIZE, refine=refine)
    optimiser = $optimiser
    harness.state_cost(problem, budget)

    def loss(weights, batch, shares, key):
        # `weights` is one vector of everything that is not frozen. `params` has the spec's tables.
        params = problem.weights.params(weights)
        return shares @ problem.losses(params, batch, key)

    # JAX cannot see into a backend. There, the gradient is that of the spec's own loss.
    differentiate = jax.value_and_grad(loss) if problem.is_traced else problem.value_and_gradient

    def step(weights, moments, batch, shares, key):
        value, gradient = differentiate(weights, batch, shares, key)
        updates, moments = optimiser.update(gradient, moments, weights)
        moved = optax.apply_updates(weights, updates)
        return moved, moments, jax.numpy.isfinite(value) & jax.numpy.isfinite(moved).all()

    step = jax.jit(step) if problem.is_traced else step
    best = average = weights = problem.weights.start
    best_epoch = 0
    problem.refit_references(weights)  # a force field's reference energies
    lowest, moments, steps = problem.validation_loss(weights), optimiser.init(weights), 0
    for epoch in range(1, budget.epochs + 1):
        for rows, shares, key in harness.minibatches(problem, budget, epoch - 1):
            moved, moments, is_finite = step(weights, moments, problem.batch(rows), shares, key)
            if not is_finite:
                return stopped(problem, weights, best)
            weights, average, steps = moved, harness.averaged(average, moved, AVERAGE, steps), steps + 1
        if budget.validates(epoch):
            held_out = problem.validation_loss(average)
            print(f"epoch {epoch}: {problem.choosing_part} loss {held_out:.6g}")
            if held_out < lowest:
                best, lowest, best_epoch = average, held_out, epoch
            if not math.isfinite(held_out):
                return stopped(problem, weights, best)
            if PATIENCE and epoch - best_epoch >= PATIENCE:
                break
    return problem, problem.weights.params(harness.refined(problem, budget, best))


def stopped(problem, weights, best):
    harness.report_fault(problem, weights)
    print("stopped: the loss is not finite; the best weights so far are kept")
    return problem, problem.weights.params(best)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", metavar="DATA", help="by default, the spec's data.file")
    parser.add_argument("--data", help="the same as DATA")
    parser.add_argument("--target", action="append", default=[], metavar="COLUMN", help="a column to predict")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--refine", type=int, default=REFINE, help="second-order steps after the epochs")
    parser.add_argument("--skip-invalid", action="store_true", help="leave out samples that cannot be read")
    parser.add_argument("--init", metavar="RUN", help="start from the weights of this run")
    parser.add_argument("--backend", metavar="SDK", help="run the circuits in qiskit, cirq or pennylane")
    parser.add_argument("--noise", metavar="NAME", help="an error rate, or a device such as fake_torino")
    parser.add_argument("--shots", type=int)
    parser.add_argument("--gradient", choices=["shift", "spsa"], help="on a backend")
    options = vars(parser.parse_args())
    data, file = options.pop("data"), options.pop("file")
    problem, params = train(data or file, **options)
    harness.save_params(HERE / "params.npz", params)$save_model
    for part in problem.rows:
        print(part, problem.metrics(part, problem.evaluate(params, part)))


if __name__ == "__main__":
    harness.run(main)
''')


_SAVE_MODEL = """
    # The weights are for the sets and constants that `data.infer` has taken from the data.
    harness.save_model(HERE, problem, "{backend}")"""


def harness_source(spec: Spec, backend: str = "jax") -> str:
    """The script for a folder that also holds the resolved spec."""
    settings, rate = spec.train, "LEARNING_RATE"
    if settings.schedule == "cosine":
        rate = f"optax.cosine_decay_schedule({rate}, budget.steps)"
    decay = f", weight_decay={settings.weight_decay!r}" if settings.optimiser == "adamw" else ""
    optimiser = f"optax.{settings.optimiser}({rate}{decay})"
    if settings.clip or settings.warmup or settings.optimiser == "soap":
        optimiser = "harness.make_optimiser(problem, budget, LEARNING_RATE)  # any optax optimiser will do"
    automatic = "None  # chosen to suit the data"
    refine = f"{settings.refine}  # second-order steps after the epochs"
    return _HARNESS.substitute(
        spec_file=SPEC,
        epochs=automatic if settings.epochs is None else settings.epochs,
        batch_size=settings.batch_size or automatic,
        learning_rate=repr(settings.learning_rate),
        refine=automatic if settings.refine is None else refine,
        optimiser=optimiser,
        patience=settings.patience,
        save_model=_SAVE_MODEL.format(backend=backend) if spec.data.infer else "",
        average=repr(settings.average),
    )
