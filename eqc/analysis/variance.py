"""The variance of the gradient over random weights, whose exponential fall with size is a barren plateau."""

from dataclasses import dataclass
from math import pi

import numpy as np

from eqc.analysis.dynamics import circuit_weights
from eqc.analysis.instance import Instance
from eqc.diagnostics import EqcError
from eqc.ir.domains import random_sample
from eqc.ir.samples import SAMPLES, select
from eqc.ir.tensor import Array
from eqc.ir.weights import initial_weights

DRAWS = 200


@dataclass(frozen=True)
class Variance:
    """The variance of one output's derivative, averaged over the trainable weights of the circuit."""

    qubits: int
    output: str
    variance: float
    error: float
    """The standard error of `variance`."""


def gradient_variance(
    instance: Instance, output: str | None = None, draws: int = DRAWS, seed: int = 0
) -> Variance:
    """Each draw has weights uniform on (-π, π) and new inputs. Graphs and the other weights stay.

    An output with axes counts by the mean over its entries of their variances.
    """
    import jax

    from eqc.engine.apply import make_apply

    program, rng = instance.program, np.random.default_rng(seed)
    name = output or next(iter(program.outputs), "")
    trainable, initial = circuit_weights(program), initial_weights(program, seed)
    if name not in program.outputs:
        raise EqcError(f"there is no output '{name}'", help=f"the outputs are: {', '.join(program.outputs)}")
    if not any(mask.any() for mask in trainable.values()):
        raise EqcError("the circuit has no trainable weight, so there is no gradient")
    if draws < 2:
        raise EqcError("a variance needs at least 2 draws")
    jax.config.update("jax_enable_x64", True)
    apply = make_apply(program, "auto")

    @jax.jit
    def jacobian(weights: dict[str, Array], batch: dict[str, Array]) -> Array:
        found = jax.jacrev(lambda moved: apply(initial | moved, batch)[name].ravel())(weights)
        return jax.numpy.concatenate([found[table][:, mask] for table, mask in trainable.items()], axis=None)

    def draw() -> Array:
        weights = {t: np.where(m, rng.uniform(-pi, pi, m.shape), initial[t]) for t, m in trainable.items()}
        sample = random_sample(program, rng) | {graph: instance.sample[graph] for graph in program.graphs}
        return jacobian(weights, select(sample, np.newaxis) | {SAMPLES: np.zeros(1)})

    gradients = np.array([draw() for _ in range(draws)])
    squares = ((gradients - gradients.mean(axis=0)) ** 2).mean(axis=1) * draws / (draws - 1)
    return Variance(len(instance.wires), name, float(squares.mean()), float(squares.std(ddof=1) / draws**0.5))
