"""Checks on what `apply` is given. JAX would clamp a bad index and round to 32 bits without a word."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eqc.diagnostics import EqcError
from eqc.engine.shots import SHOTS
from eqc.engine.structure import STRUCTURE
from eqc.interpret.tensor import exceeds_32_bits
from eqc.ir.program import CELL, NEIGHBOURS, PBC, PRESENT, Graph, Input, Program
from eqc.portable.arrays import Array
from eqc.samples.encode import SAMPLES, Batch
from eqc.samples.weights import checked_weights

_FROM_MODEL = "make it with model.batch(samples)"


def checked_params(program: Program, params: Mapping[str, Array], dtype: np.dtype[Any]) -> dict[str, Array]:
    """The declared weights in that precision. Their values are traced here, so only the rest is checked."""
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise EqcError(
            "JAX is in 32-bit mode, where it would round everything to float32",
            help="call model.init() or model.batch() first, or jax.config.update('jax_enable_x64', True)",
        )
    weights = checked_weights(program, params)
    return {name: _real(jnp.asarray(weights[name]), name, dtype) for name in program.params}


def checked_batch(program: Program, batch: Batch, dtype: np.dtype[Any]) -> Batch:
    """The entries that the program reads. A caller's own, such as targets, are left out."""
    length = _entry(batch, SAMPLES, (None,)).shape
    checked = {key: batch[key] for key in (SAMPLES, SHOTS, STRUCTURE) if key in batch}
    for name, declared in program.inputs.items():
        if isinstance(declared, Graph):
            checked[name] = checked_graph(declared, batch, dtype)
        else:
            checked[name] = _input(batch, declared, length, dtype)
    for name, graph in program.graphs_with_neighbours.items():
        table, rows = _part(_part(batch, NEIGHBOURS), name), checked[name]["nodes"][PRESENT].shape
        columns = {"target": (), "shift": (3,)} if graph.cutoff else {"arc": ()}
        listed = {column: _entry(table, column, (*rows, None, *own)) for column, own in columns.items()}
        checked.setdefault(NEIGHBOURS, {})[name] = listed
    return checked


def checked_graph(declared: Graph, batch: Batch, dtype: np.dtype[Any]) -> Batch:
    graph, length = _part(batch, declared.name), _entry(batch, SAMPLES, (None,)).shape
    checked = {
        "nodes": _items(_part(graph, "nodes"), declared.nodes, (), length, dtype),
        "edges": _items(_part(graph, "edges"), declared.edges, ("source", "target"), length, dtype),
    }
    if declared.cutoff:
        checked[CELL] = _real(_entry(graph, CELL, (*length, 3, 3)), CELL, dtype)
        checked[PBC] = _entry(graph, PBC, (*length, 3))
    return checked


def _items(
    part: Batch, features: Sequence[Input], ends: Sequence[str], length: tuple[int, ...], dtype: np.dtype[Any]
) -> Batch:
    present = _entry(part, PRESENT, (*length, None))
    return {
        PRESENT: present,
        **{end: _entry(part, end, present.shape).astype(int) for end in ends},
        **{feature.name: _input(part, feature, present.shape, dtype) for feature in features},
    }


def _input(record: Batch, declared: Input, leading: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    array = _entry(record, declared.name, leading + declared.shape)
    if declared.values:
        # In its 32-bit mode, JAX has dropped an integer's high bits as it took the batch.
        if jnp.result_type(int) != np.int64 and exceeds_32_bits(np.array(declared.values.elements)):
            raise EqcError(
                f"'{declared.name}' takes whole numbers that do not fit JAX's 32-bit mode",
                help="use dtype='float64', or declare it real",
            )
        return array.astype(int)
    if declared.register:
        return _precise(array, declared.name, dtype).astype(np.result_type(dtype, np.complex64))
    return _real(array, declared.name, dtype)


def _part(record: Batch, name: str) -> Batch:
    if not isinstance(record.get(name), dict):
        raise EqcError(f"'{name}' is missing from the batch, or is not a dict of arrays", help=_FROM_MODEL)
    return dict(record[name])


def _entry(record: Any, name: str, shape: tuple[int | None, ...]) -> Array:
    """An array of the shape, in which None stands for any length."""
    if not isinstance(record, Mapping) or name not in record:
        raise EqcError(f"'{name}' is missing from the batch", help=_FROM_MODEL)
    array = jnp.asarray(record[name])
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        wanted = str(shape).replace("None", "any")
        raise EqcError(
            f"'{name}' in the batch has shape {array.shape}, but should have {wanted}", help=_FROM_MODEL
        )
    return array


def _real(array: Array, name: str, dtype: np.dtype[Any]) -> Array:
    if jnp.iscomplexobj(array):
        raise EqcError(f"'{name}' is complex, but the spec declares it real")
    return _precise(array, name, dtype).astype(dtype)


def _precise(array: Array, name: str, dtype: np.dtype[Any]) -> Array:
    if jnp.issubdtype(array.dtype, jnp.inexact) and array.real.dtype.itemsize < dtype.itemsize:
        raise EqcError(
            f"'{name}' is {array.dtype}, so the results would not have the precision of {dtype}",
            help="convert it to float64 from its source, or ask for less with dtype='float32'",
        )
    return array
