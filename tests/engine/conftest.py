"""Cases for the engine's tests: a model with random weights and samples, and what they should give."""

import json
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import eqc
from eqc.circuit.reference import simulate
from eqc.ir.program import Graph
from eqc.ir.sets import Labels
from eqc.samples.encode import encode

HERE = Path(__file__).parent

# These programs run once, so compiling them well would only cost time.
quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def random_value(declared, rng):
    if declared.values:
        labelled = isinstance(declared.values, Labels)
        return rng.choice(
            declared.values.labels if labelled else declared.values.elements, declared.shape
        ).tolist()
    value = rng.normal(size=declared.shape)
    if declared.register:
        value = value + 1j * rng.normal(size=declared.shape)
        return value / np.linalg.norm(value)
    return value + value.T if declared.symmetric else np.exp(value) if declared.positive else value


def random_graph(declared, nodes, rng):
    def features(inputs):
        return {feature.name: random_value(feature, rng) for feature in inputs}

    pairs = [rng.permutation(pair).tolist() for pair in combinations(range(nodes), 2) if rng.random() < 0.7]
    edges = [{"source": a, "target": b, **features(declared.edges)} for a, b in pairs]
    return {
        "nodes": [features(declared.nodes) for _ in range(nodes)],
        "edges": [edges[k] for k in rng.permutation(len(edges))],
    }


def score(outputs):
    """A number that depends on every entry of every output, and not on zeros of padding."""
    return sum(jnp.sin(1.3 * value).sum() for value in outputs.values())


@dataclass
class Case:
    model: eqc.Model
    params: dict
    samples: list
    batch: dict

    def plain(self, params):
        """Each sample's outputs from the gate-by-gate simulator."""
        program, params = self.model.program, jax.tree.map(np.asarray, params)
        return [simulate(program, params, encode(program, sample)) for sample in self.samples]

    def loss(self, executor):
        return lambda params: score(self.model.using(executor=executor).apply(params, self.batch))

    def assert_outputs(self, outputs, tolerance=1e-11):
        for row, expected in enumerate(self.plain(self.params)):
            for name, value in expected.items():
                padding = [(0, m - n) for m, n in zip(outputs[name].shape[1:], value.shape, strict=True)]
                padded = np.pad(value, padding) if padding else value
                np.testing.assert_allclose(
                    outputs[name][row], padded, 0, tolerance, equal_nan=False, err_msg=name
                )

    def assert_gradient(self, gradient):
        """Against a fourth-order difference of the plain simulator, along a random direction."""
        rng, step = np.random.default_rng(1), 1e-4
        direction = {name: rng.normal(size=np.shape(value)) for name, value in self.params.items()}

        def moved(distance):
            params = {name: value + distance * direction[name] for name, value in self.params.items()}
            return sum(np.sin(1.3 * v).sum() for outputs in self.plain(params) for v in outputs.values())

        slope = (8 * (moved(step) - moved(-step)) - moved(2 * step) + moved(-2 * step)) / (12 * step)
        assert abs(slope) > 1e-6 or not any(np.abs(g).max(initial=0) > 1e-6 for g in gradient.values())
        assert sum(np.sum(gradient[name] * d) for name, d in direction.items()) == pytest.approx(
            slope, abs=1e-7
        )

    def verify(self, executor):
        """Check values and gradients against the plain simulator, and give the gradient."""
        apply = self.model.using(executor=executor).apply

        def loss(params, batch):
            outputs = apply(params, batch)
            return score(outputs), outputs

        gradient, outputs = quick_jit(jax.grad(loss, has_aux=True))(self.params, self.batch)
        self.assert_outputs(outputs)
        self.assert_gradient(gradient)
        return gradient

    def verify_method(self, method, forces=False):
        """Check a method's values and gradients against the plain simulator, under `jit`.

        With `forces`, also check the gradient of a loss on the slopes by the real inputs, under `vmap` over
        weights, against the state vector's.
        """
        model = self.model.using(method=method)
        Case(model, self.params, self.samples, model.batch(self.samples)).verify("auto")
        if forces:
            found, expected = (self._force_loss_gradients(name) for name in (method, "statevector"))
            assert any(np.abs(gradient).max() > 1e-6 for gradient in expected.values())
            jax.tree.map(partial(np.testing.assert_allclose, rtol=0, atol=1e-10), found, expected)

    def _force_loss_gradients(self, method):
        model = self.model.using(method=method)

        def loss(params, batch):
            slopes = jax.grad(lambda batch: score(model.apply(params, batch)), allow_int=True)(batch)
            return sum(jnp.sin(slope).sum() for slope in jax.tree.leaves(slopes) if slope.dtype == float)

        stacked = {name: np.stack([value, 0.5 - value]) for name, value in self.params.items()}
        return quick_jit(jax.vmap(jax.grad(loss), (0, None)))(stacked, model.batch(self.samples))


def make_case(spec, sizes=(3, 1, 4), seed=0, method="auto", **overrides):
    """`spec` is a name in specs/ or ../answers/, or text. There is a sample for each size of graph."""
    paths = (
        [] if "\n" in spec else [HERE / "specs" / f"{spec}.yaml", HERE.parent / "answers" / f"{spec}.yaml"]
    )
    model = eqc.load(next(filter(Path.exists, paths)), **overrides) if paths else eqc.loads(spec, **overrides)
    model, rng = model.using(method=method), np.random.default_rng(seed)
    params = {name: rng.normal(size=value.shape) for name, value in model.init().items()}
    samples = [
        {
            name: random_graph(declared, size, rng)
            if isinstance(declared, Graph)
            else random_value(declared, rng)
            for name, declared in model.program.inputs.items()
        }
        for size in sizes
    ]
    return Case(model, params, samples, model.batch(samples))


@pytest.fixture
def case():
    return make_case


@pytest.fixture
def assert_wide_answers():
    """For a spec of ../answers/wide, which is too wide for a state vector."""

    def check(name, method="auto", tolerance=1e-10):
        path = HERE.parent / "answers" / "wide" / f"{name}.yaml"
        answers = json.loads(path.with_suffix(".answers.json").read_text())
        model = eqc.load(path).using(method=method)
        params = {key: np.array(value, float) for key, value in answers["params"].items()}
        outputs = quick_jit(model.apply)(params, model.batch(answers["inputs"]))
        for key, found in outputs.items():
            expected = [sample[key] for sample in answers["outputs"]]
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)

    return check


@pytest.fixture
def jit():
    return quick_jit


@pytest.fixture(params=["native", "arrays"])
def executor(request):
    return request.param


@pytest.fixture
def assert_same():
    def check(found, expected, tolerance=1e-11):
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, rtol=0, atol=tolerance, equal_nan=False),
            found,
            expected,
        )

    return check
