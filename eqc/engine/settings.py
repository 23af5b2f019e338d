"""How a model is simulated. This one value travels with a spec, so that no workflow can drop a setting."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from eqc.engine.dispatch import check_options
from eqc.ir.program import Program

if TYPE_CHECKING:
    from eqc.engine.apply import ApplyFunction


@dataclass(frozen=True)
class EngineSettings:
    """Each field is a keyword of `Model.using`, and an entry of a run's run.json."""

    executor: str = "auto"
    dtype: str = "float64"
    method: str = "auto"

    def using(self, **changes: Any) -> "EngineSettings":
        """A copy with other settings. One given as None stays as it is."""
        new = replace(self, **{name: value for name, value in changes.items() if value})
        check_options(new.executor, new.dtype, new.method)
        return replace(new, dtype=np.dtype(new.dtype).name)

    def apply_function(self, program: Program) -> "ApplyFunction":
        """`apply(params, batch)` in the data's units, with no checks of values."""
        from eqc.engine.jax_values import allow_precision
        from eqc.engine.scaled import make_scaled_apply

        allow_precision(self.dtype)
        return make_scaled_apply(program, self.executor, self.dtype, self.method)
