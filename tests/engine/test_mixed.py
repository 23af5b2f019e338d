"""The host's choice of a method for each sample, and batches that were not made for it."""

from itertools import combinations

import jax
import numpy as np
import pytest

import eqc
from eqc.engine import dispatch
from eqc.engine.structure import GROUPS, STRUCTURE, method_groups
from eqc.samples.encode import select, stack

SPEC = """
eqc: 1
inputs: {g: {nodes: {x: real}}}
qubits: q[g.nodes]
params: {w: 0.7}
circuit:
  - ry(v.x) q[v] for v in g.nodes
  - rzz(w) q[e.source], q[e.target] for e in g.edges
outputs:
  y[v in g.nodes]: expval(X(q[v]))
"""


def graph(nodes, pairs):
    edges = [{"source": a, "target": b} for a, b in pairs]
    return {"g": {"nodes": [{"x": 0.1 + k} for k in range(nodes)], "edges": edges}}


def theory(sample, w, padded):
    """Each neighbour dephases a node by cos w ± i sin w ⟨Z⟩."""
    x = np.array([node["x"] for node in sample["g"]["nodes"]])
    values = np.sin(x) + 0j
    for edge in sample["g"]["edges"]:
        for a, b in (edge.values(), reversed(edge.values())):
            values[a] *= np.cos(w) + 1j * np.sin(w) * np.cos(x[b])
    return np.pad(values.real, (0, padded - len(x)))


PATH, OTHER = (graph(40, [(k, k + gap) for k in range(38)]) for gap in (1, 2))


@pytest.fixture
def two_methods(monkeypatch):
    monkeypatch.setattr(dispatch, "METHODS", {k: dispatch.METHODS[k] for k in ("statevector", "lightcone")})


def test_each_sample_gets_a_method_that_fits_it(two_methods, monkeypatch, jit):
    model, samples = eqc.loads(SPEC), [PATH, graph(7, combinations(range(7), 2)), OTHER]
    assert method_groups(model.program, stack(model.program, samples)).tolist() == [1, 0, 1]
    monkeypatch.setattr("eqc.engine.structure._MIXING_SECONDS", -1)
    batch, rows = model.batch(samples), np.array([1, 2, 1, 0])
    assert set(batch[STRUCTURE][GROUPS]) == {"statevector", "lightcone"}

    def total(params, batch):
        y = model.apply(params, batch)["y"]
        return y.sum(), y

    gradient, y = jit(jax.grad(total, has_aux=True))(model.init(), select(batch, rows))
    below, at, above = (np.array([theory(samples[k], 0.7 + h, 40) for k in rows]) for h in (-1e-5, 0, 1e-5))
    np.testing.assert_allclose(y, at, rtol=0, atol=1e-12)
    assert gradient["w"] == pytest.approx((above - below).sum() / 2e-5, abs=1e-7)


def test_cones_that_were_found_for_other_edges_are_never_used():
    model = eqc.loads(SPEC).using(method="lightcone")
    params, plain = model.init(), stack(model.program, [OTHER])
    changed = model.batch([PATH]) | plain
    for batch in (changed, plain):
        np.testing.assert_allclose(model.apply(params, batch)["y"][0], theory(OTHER, 0.7, 40), atol=1e-12)
    assert np.isnan(jax.jit(model.apply)(params, changed)["y"]).all()
    with pytest.raises(eqc.EqcError, match="the batch was not made for this method"):
        jax.jit(model.apply)(params, plain)
