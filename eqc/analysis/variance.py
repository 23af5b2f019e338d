"""The variance of the gradient over random weights.

If it falls exponentially with the number of qubits, the model has a barren plateau (McClean et al.,
arXiv:1803.11173).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import isfinite, pi, prod

import numpy as np

from eqc.analysis.lie import circuit_weights
from eqc.check.nonfinite import not_finite
from eqc.circuit.instance import Instance
from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.engine.structure import with_structure
from eqc.interpret.evaluate import members
from eqc.interpret.scope import Scope
from eqc.ir.program import Graph, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.batches import joined
from eqc.samples.draw import random_sample
from eqc.samples.encode import SAMPLES, Batch, as_batch, select
from eqc.samples.weights import initial_weights

DRAWS = 200


@dataclass(frozen=True)
class Variance:
    """The variance of one output's derivative, averaged over the trainable weights of the circuit."""

    qubits: int
    output: str
    variance: float
    error: float
    """The standard error of `variance`."""
    inputs: str
    """The distribution of the inputs, in words."""


@dataclass(frozen=True)
class InputDistribution:
    """A batch to draw samples from. With `vary`, all inputs but its graphs are drawn anew each time."""

    program: Program
    batch: Batch
    description: str
    place: Callable[[int], str]
    vary: bool = False


def random_inputs(instance: Instance) -> InputDistribution:
    parts = [
        f"{name}: one random graph of {instance.graph_sizes[name][0]} nodes"
        if isinstance(declared, Graph)
        else f"{name}: {_distribution(declared)}"
        for name, declared in instance.program.inputs.items()
    ]
    batch, description = as_batch(instance.sample), "; ".join(parts) or "none"
    return InputDistribution(instance.program, batch, description, lambda _: "a random sample", vary=True)


def _distribution(declared: Input) -> str:
    """What `random_values` draws from."""
    low, high = declared.bounds
    if declared.values:
        return f"uniform on {declared.values.name or f'its {declared.values.size} values'}"
    if declared.register:
        return "Haar-random states"
    if isfinite(high - low):
        return f"uniform on ({low:g}, {high:g})"
    if isfinite(low) or isfinite(high):
        return f"exponential, {f'above {low:g}' if isfinite(low) else f'below {high:g}'}"
    return "standard normal"


def gradient_variance(
    settings: EngineSettings,
    inputs: InputDistribution,
    output: str | None = None,
    draws: int = DRAWS,
    seed: int = 0,
) -> Variance:
    """Each draw has one of the inputs, and the circuit's weights uniform on (-π, π).

    Other weights keep their initial values.
    An output with axes counts by the mean over its entries of their variances.
    """
    import jax

    from eqc.train.forward import x64_mode

    if draws < 2 or seed < 0:
        raise EqcError("a variance needs at least 2 draws, and a seed that is not negative")
    program, rng = inputs.program, np.random.default_rng(seed)
    name = output or next(iter(program.outputs), "")
    trainable, initial = circuit_weights(program), initial_weights(program, seed)
    if name not in program.outputs:
        raise EqcError(f"there is no output '{name}'", help=f"the outputs are: {', '.join(program.outputs)}")
    if not any(mask.any() for mask in trainable.values()):
        raise EqcError("the circuit has no trainable weight, so there is no gradient")
    apply = settings.apply_function(program)

    @jax.jit
    def jacobian(weights: dict[str, Array], batch: dict[str, Array]) -> Array:
        found = jax.jacrev(lambda moved: apply(initial | moved, batch)[name].ravel())(weights)
        return jax.numpy.concatenate(
            [found[table][:, np.asarray(mask)] for table, mask in trainable.items()], axis=None
        )

    def drawn(row: int) -> tuple[dict[str, Array], Batch]:
        weights = {t: np.where(m, rng.uniform(-pi, pi, m.shape), initial[t]) for t, m in trainable.items()}
        sample = select(inputs.batch, row)
        if inputs.vary:
            sample |= {k: x for k, x in random_sample(program, rng).items() if k not in program.graphs}
        return weights, sample

    def gradients_at(rows: list[int]) -> Iterator[Array]:
        weights, samples = zip(*map(drawn, rows), strict=True)
        batch = with_structure(program, joined(*(select(s, np.newaxis) for s in samples)), settings.method)
        for k, row in enumerate(rows):
            gradient = np.asarray(jacobian(weights[k], select(batch, slice(k, k + 1))))
            if not np.isfinite(gradient).all():
                title = f"the gradient of '{name}' is not finite for {inputs.place(row)}, at random weights"
                raise not_finite(title, program, initial | weights[k], samples[k], ("param",))
            yield gradient

    # Each sample comes once before any comes twice.
    rows = np.resize(rng.permutation(len(inputs.batch[SAMPLES])), draws)
    parts = (rows[first : first + DRAWS].tolist() for first in range(0, draws, DRAWS))
    with x64_mode():
        gradients = np.stack([gradient for part in parts for gradient in gradients_at(part)]).astype(float)
    scopes = [Scope(program, {}, select(inputs.batch, row)) for row in rows]
    entries = np.mean([_unpadded_share(scope, name) for scope in scopes]) or 1.0
    squares = ((gradients - gradients.mean(axis=0)) ** 2).mean(axis=1) * draws / (draws - 1) / entries
    error = float(squares.std(ddof=1) / draws**0.5)
    qubits = max(replace(scopes[0], circuit=each).qubits for each in (*program.circuits, *program.called))
    return Variance(qubits, name, float(squares.mean()), error, inputs.description)


def _unpadded_share(scope: Scope, output: str) -> float:
    masks = (members(dim, scope).present for dim in scope.program.outputs[output].dims)
    return float(prod(mask.data.mean() for mask in masks if mask))
