"""`jax.jit` with the options of XLA that suit a program."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax

from eqc.ir.program import Program

_FOR_ARCS = {
    # The CPU's library reduces short vectors, of which each arc has many, more slowly than XLA's own loops.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # Arrays over all arcs outgrow the caches, unless they are scheduled to share their memory.
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}


def outermost_jit(program: Program, function: Callable[..., Any]) -> Any:
    """JAX takes options only from the outermost `jit`, so the result cannot be traced again."""
    has_cutoff = any(graph.cutoff for graph in program.graphs.values())
    return jax.jit(function, compiler_options=_options_for_arcs() if has_cutoff else None)


@cache
def _options_for_arcs() -> dict[str, Any] | None:
    """XLA's options come and go with its releases, and it refuses one that it does not know."""
    try:
        jax.jit(lambda: None, compiler_options=_FOR_ARCS).lower().compile()
    except jax.errors.JaxRuntimeError:
        return None
    return _FOR_ARCS
