"""Model: a loaded spec, and everything that can be done with it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from eqc.diagnostics import EqcError
from eqc.frontend.load import Spec, load_spec, parse_spec
from eqc.interpret.tensor import Array
from eqc.ir.program import Program
from eqc.samples.encode import SAMPLES, Batch, Sample, select, stack
from eqc.samples.lookups import check_lookups, has_data_lookups
from eqc.samples.weights import checked_weights, initial_weights

if TYPE_CHECKING:
    from eqc.analysis.draw.diagram import Diagram
    from eqc.analysis.suggest.operators import Suggestions
    from eqc.analysis.summary import Info
    from eqc.analysis.variance import Variance
    from eqc.api.runs import Run
    from eqc.backends.build import Build
    from eqc.backends.execution.noise_report import NoiseReport
    from eqc.check.report import Report
    from eqc.data.load import DataSource
    from eqc.engine.apply import ApplyFunction

Params = Mapping[str, Array]
Executor = Literal["auto", "native", "arrays"]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    spec: Spec
    executor: Executor = "auto"
    dtype: str = "float64"

    @property
    def program(self) -> Program:
        return self.spec.program

    @property
    def name(self) -> str:
        return self.program.name

    def __repr__(self) -> str:
        return f"<eqc.Model {self.name} from {self.spec.source.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been compiled cannot be sent to another process.
        return Model, (self.spec, self.executor, self.dtype)

    def using(self, *, executor: Executor | None = None, dtype: str | None = None) -> "Model":
        """The same model on another executor, or in "float32"."""
        if dtype and str(getattr(dtype, "__name__", dtype)) not in ("float64", "float32"):
            raise EqcError(f"dtype must be float64 or float32, not {dtype}")
        dtype = dtype and np.dtype(dtype).name
        return replace(self, executor=executor or self.executor, dtype=dtype or self.dtype)

    def init(self, seed: int | Array = 0) -> dict[str, Array]:
        """The initial weights, shaped as declared. `seed` is a whole number, or a JAX random key."""
        params: dict[str, Array] = _on_device(initial_weights(self.program, _as_seed(seed)), self.dtype)
        return params

    def batch(self, samples: Iterable[Sample]) -> Batch:
        """The samples as a dict of arrays with a leading sample axis. Graphs are padded to the largest."""
        if isinstance(samples, Mapping):
            raise EqcError(
                "a batch is made from a list of samples", help="for one, write model.batch([sample])"
            )
        batch = stack(self.program, list(samples))
        if self._has_data_lookups:
            check_lookups(self.program, batch)
        on_device: Batch = _on_device(batch, self.dtype)
        return on_device

    def apply(self, params: Params, batch: Batch) -> dict[str, Array]:
        """Every output for every sample. It works under jit, vmap, jvp and grad of grad.

        Weights and results that are not finite are refused, unless JAX is tracing them.
        """
        if getattr(batch.get(SAMPLES), "ndim", None) == 0:
            # vmap has taken the sample axis.
            return select(self.apply(params, select(batch, None)), 0)
        checked_weights(self.program, params)
        outputs = self._apply(params, batch)
        _require_finite(self.program, params, batch, outputs)
        return outputs

    @property
    def forward(self) -> "ApplyFunction":
        """`apply` without its checks of values, for code that compiles it and judges the results itself."""
        from eqc.engine.scaled import allow_precision

        apply = self._apply
        allow_precision(self.dtype)
        return apply

    def compile(self, backend: str, output: str | Path | None = None, **options: Any) -> "Build":
        """Check the model and write it for a backend, by default into build/NAME-BACKEND.

        The options are `params`, `sample` (for qasm3), `force` and `unchecked`.
        """
        from eqc.backends.build import compile_model

        return compile_model(self, backend, output, **options)

    def noise_report(self, noise: Any, params: Params | None = None, **options: Any) -> "NoiseReport":
        """How far routing and noise break each symmetry. The options are `samples` and `seed`."""
        from eqc.backends.execution.noise_report import noise_report

        return noise_report(self, noise, params, **options)

    def check(
        self,
        *,
        seed: int = 0,
        data: "DataSource" = None,
        params: Params | None = None,
        samples: int | None = None,
    ) -> "Report":
        """A verdict on each symmetry: at random weights and inputs, or at `params` and on `data`.

        `data` is a file or a list of samples, of which `samples` are tried (by default up to 200).
        """
        from eqc.api.checking import check_model

        return check_model(self, seed=seed, data=data, params=params, samples=samples)

    def train(self, data: "DataSource" = None, output: str | Path | None = None, **options: bool) -> "Run":
        """Fit the weights to a file or to samples, and write the run to the folder `output` if one is given.

        The options are `resume`, `force`, `unchecked`, `skip_invalid` and `progress`.
        """
        from eqc.api.training import train

        return train(self, data, output, **options)

    def suggest(self, qubits: int = 2, symmetries: Sequence[str] = ()) -> "Suggestions":
        """A basis of the allowed operators on up to that many qubits at a time, and invariant states."""
        from eqc.analysis.suggest.operators import suggest

        return suggest(self.spec, qubits, symmetries)

    def info(self, sample: Any = None, *, nodes: int | None = None, lie: bool = False) -> "Info":
        """Qubits, weights, gates and depth for a sample, and with `lie`, the Lie algebra's dimension."""
        from eqc.analysis.inspection import instance_of
        from eqc.analysis.summary import summarise

        return summarise(instance_of(self.spec, sample, nodes=nodes), lie=lie)

    def gradient_variance(
        self, sample: Any = None, *, nodes: int | None = None, **options: Any
    ) -> "Variance":
        """Over random weights, at one sample, at those of a data file's Path, or else at random inputs.

        The options are `output`, `draws` and `seed`.
        """
        from eqc.analysis.inspection import inputs_for
        from eqc.analysis.variance import gradient_variance

        return gradient_variance(self.forward, inputs_for(self.spec, sample, nodes=nodes), **options)

    def draw(self, sample: Any = None, params: Params | None = None, **options: Any) -> "Diagram":
        """The circuit for a sample. The options are `nodes`, `angles`, `output` (a file) and `force`."""
        from eqc.analysis.inspection import draw

        return draw(self.spec, sample, params, **options)

    def _repr_html_(self) -> str:
        from eqc.analysis.draw.display import model_html

        return model_html(self.spec)

    @cached_property
    def _apply(self) -> "ApplyFunction":
        from eqc.engine.scaled import make_scaled_apply

        return make_scaled_apply(self.program, self.executor, self.dtype)

    @cached_property
    def _has_data_lookups(self) -> bool:
        return has_data_lookups(self.program)


def load(spec: str | Path, /, **overrides: Any) -> Model:
    """Load a spec file or a shipped example. Keywords override constants, or with dotted names, settings."""
    return Model(load_spec(spec, overrides))


def loads(text: str, name: str = "spec.yaml", /, **overrides: Any) -> Model:
    """Load a spec from text: YAML, unless `name` ends in .eqc."""
    return Model(parse_spec(text, name, overrides))


def _on_device(arrays: Any, dtype: str) -> Any:
    import jax

    from eqc.engine.scaled import allow_precision

    allow_precision(dtype)
    if np.dtype(dtype) == np.float32:
        single = {"f": np.float32, "c": np.complex64}
        arrays = jax.tree.map(lambda x: x.astype(single.get(x.dtype.kind, x.dtype)), arrays)
    return jax.device_put(arrays)


def _as_seed(seed: int | Array) -> int:
    """A key stands for the number in its bits, so jax.random.key(n) gives what n gives."""
    import jax

    if isinstance(seed, jax.core.Tracer):
        help = "call init() outside jit and vmap; for an ensemble, stack the weights of several seeds"
        raise EqcError("NumPy draws the initial weights, so the seed cannot be traced", help=help)
    if isinstance(seed, jax.Array) and jax.numpy.issubdtype(seed.dtype, jax.dtypes.prng_key):
        seed = jax.random.key_data(seed)
    given = np.asarray(seed)
    if given.dtype == np.uint32 and given.ndim == 1:
        return int.from_bytes(given.astype(">u4").tobytes(), "big")
    if not (isinstance(seed, int) or (given.dtype.kind in "iu" and not given.ndim)) or seed < 0:
        raise EqcError(f"the seed must be a whole number from 0, or one JAX random key, not {seed!r}")
    return int(seed)


def _require_finite(program: Program, params: Params, batch: Batch, outputs: Mapping[str, Array]) -> None:
    import jax

    concrete = {name: x for name, x in outputs.items() if not isinstance(x, jax.core.Tracer)}
    if not all(np.isfinite(np.asarray(x)).all() for x in concrete.values()):
        from eqc.check.explain.nonfinite import require_finite

        require_finite(program, params, jax.device_get(batch), concrete)
