"""A spec as pure JAX functions. JAX is imported on first use, so that `eqc check` does not load it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.settings import EngineSettings
from eqc.frontend.load import Spec
from eqc.ir.program import Program
from eqc.portable.arrays import Array
from eqc.samples.arrays import with_one_sample_axis
from eqc.samples.encode import SAMPLES, Batch, Sample, select
from eqc.samples.trees import tree_map
from eqc.samples.weights import Weights, checked_weights, initial_weights

if TYPE_CHECKING:
    from eqc.engine.apply import ApplyFunction
    from eqc.engine.batching import Batcher


@dataclass(frozen=True, eq=False, repr=False)
class PureModel:
    """Pure functions: `init` gives weights, `batch` stacks samples, and `apply` maps both to outputs.

    >>> import eqc
    >>> model = eqc.loads("{eqc: 1, inputs: {x: real}, params: {w: 2}, outputs: {y: w * x}}")
    >>> model.apply(model.init(), model.batch([{"x": 1}, {"x": 3}]))["y"].tolist()
    [2.0, 6.0]
    """

    spec: Spec
    settings: EngineSettings = field(default_factory=EngineSettings)

    @property
    def program(self) -> Program:
        return self.spec.program

    @property
    def name(self) -> str:
        return self.program.name

    def __reduce__(self) -> tuple[Any, ...]:
        # What has been compiled cannot be sent to another process.
        return type(self), (self.spec, self.settings)

    def using(
        self, *, executor: str | None = None, dtype: str | None = None, method: str | None = None
    ) -> Self:
        """The same model on another executor ("native" or "arrays"), in "float32", or by another method.

        >>> import eqc
        >>> eqc.load("water").using(dtype="float32").init()["alpha"].dtype.name
        'float32'
        """
        return replace(self, settings=self.settings.using(executor=executor, dtype=dtype, method=method))

    def init(self, seed: int | Array = 0) -> dict[str, Array]:
        """The initial weights, shaped as declared. `seed` is a whole number, or a JAX random key."""
        from eqc.engine.jax_values import as_seed, on_device

        return on_device(initial_weights(self.program, as_seed(seed)), self.settings.dtype)

    def batch(self, samples: Iterable[Sample] | Mapping[str, Any]) -> Batch:
        """A dict of arrays with a leading sample axis. Graphs are padded to the largest.

        It takes a list of samples, or a dict with a whole array for each input, which JAX may be tracing.

        >>> import eqc
        >>> eqc.loads("{eqc: 1, inputs: {x: real}}").batch({"x": [1, 3]})["x"].tolist()
        [1.0, 3.0]
        """
        from eqc.engine.jax_values import allow_precision, on_device

        allow_precision(self.settings.dtype)
        return on_device(self._batcher(samples), self.settings.dtype)

    def apply(self, params: Weights, batch: Batch) -> dict[str, Array]:
        """Every output for every sample. It works under jit, vmap, jvp and grad of grad.

        Whole arrays may stand for their batch, and those of fixed size may lead with any number of axes.
        Weights and results that are not finite are refused, unless JAX is tracing them.
        """
        from eqc.engine.jax_values import untraced

        if not isinstance(batch, Mapping):
            raise EqcError("apply takes a batch", help="make one with model.batch(samples)")
        if SAMPLES not in batch:
            leading, arrays = with_one_sample_axis(self.program, batch)
            flat = self.apply(params, self.batch(arrays))
            return flat if leading is None else {k: x.reshape(leading + x.shape[1:]) for k, x in flat.items()}
        if getattr(batch[SAMPLES], "ndim", None) == 0:
            # vmap has taken the sample axis.
            return select(self.apply(params, select(batch, None)), 0)
        checked_weights(self.program, params)
        outputs = self.forward(params, batch)
        known = untraced(outputs)
        if not all(np.isfinite(x).all() for x in known.values()):
            from eqc.check.nonfinite import require_finite

            require_finite(self.program, params, tree_map(np.asarray, batch), known)
        return outputs

    @cached_property
    def forward(self) -> "ApplyFunction":
        """`apply` without its checks of values, for code that compiles it and judges the results itself."""
        return self.settings.apply_function(self.program)

    @cached_property
    def _batcher(self) -> "Batcher":
        from eqc.engine.batching import Batcher

        return Batcher(self.program, self.settings.method)
