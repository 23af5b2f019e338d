"""Emitted modules apply a run's scaling as eqc's engine does, and refuse what it refuses."""

import numpy as np
import pytest

import eqc

SPEC = """eqc: 1
inputs:
  g:
    nodes: {element: [H, C, O], charge: [2, 5, 9], x: real}
outputs:
  each[v in g.nodes]: sin(v.x)
  vector: vector = [1, 2, 3]
  total: sum(each[v] for v in g.nodes)
"""
# With three nodes, no shape tells an output for each node from a vector.
NODES = [("O", 5, 0.1), ("H", 9, 0.2), ("H", 2, 0.3)]
GRAPH = {"nodes": [{"element": e, "charge": c, "x": x} for e, c, x in NODES], "edges": []}


def test_offsets_are_added_for_each_node_or_summed(case):
    params = {
        "_scale_each": 2.0,
        "_offset_each.g.element": np.array([10.0, 20.0, 30.0]),
        "_offset_vector.g": np.array([1.0, 0.0, -1.0]),
        "_offset_vector.g.charge": np.diag([100.0, 200.0, 300.0]),
        "_derived_total": 1.0,
        "_derived_vector": 1.0,
    }
    each = 2 * np.sin([0.1, 0.2, 0.3]) + [30, 10, 10]
    given = case(SPEC)
    emitted = given.module("cirq").predict(params, g=GRAPH)
    batched = given.model.apply(params, given.model.batch([{"g": GRAPH}]))
    for name, expected in {"each": each, "vector": [104, 202, 300], "total": each.sum()}.items():
        np.testing.assert_allclose(emitted[name], expected, atol=1e-12)
        np.testing.assert_allclose(np.ravel(batched[name])[:3], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("key", "shape"),
    [
        ("_offset_each.g", 3),
        ("_offset_each.g.element", (3, 3)),
        ("_offset_vector.g", ()),
        ("_offset_vector.g.element", 3),
        ("_offset_each", ()),
        ("_scale_each.g", ()),
    ],
)
def test_a_misshapen_or_misnamed_entry_is_refused(key, shape, case):
    given, params = case(SPEC), {key: np.ones(shape)}
    with pytest.raises(ValueError, match=key):
        given.module("cirq").predict(params, g=GRAPH)
    with pytest.raises(eqc.EqcError, match=key):
        given.model.apply(params, given.model.batch([{"g": GRAPH}]))
