"""`make frameworks` runs this folder, which needs Torch and Flax. `make test` leaves it out."""

import numpy as np
import pytest

import eqc

RING = """
eqc: 1
sets: {site: 3}
inputs:
  x: real[site]
qubits: q[site]
params:
  w[i in site]: normal(0, 1) frozen if i == 1
  training: 0.4
  fixed: 0.7 frozen
circuit:
  - ry(w[i] * x[i] + fixed) q[i] for i in site
  - rxx(training) q[i], q[(i + 1) % 3] for i in site
outputs:
  z[i in site]: expval(Z(q[i]))
  root: sqrt(x[0] * x[0])
"""

ATOMS = """
eqc: 1
inputs:
  atoms:
    nodes: {element: [H, O], position: position}
    cutoff: 2
params:
  w[2]: normal(0, 1)
circuits:
  turn(t):
    qubits: q
    circuit: [ry(t) q]
    value: expval(Z(q))
define:
  density[v in atoms.nodes]: sum((2 - norm(e.vector)) ** 3 for e in v.arcs)
outputs:
  energy: sum(turn(w[0 if v.element == H else 1] * density[v]) for v in atoms.nodes)
"""


@pytest.fixture(scope="session")
def ring():
    return eqc.loads(RING)


@pytest.fixture(scope="session")
def atoms():
    return eqc.loads(ATOMS)


@pytest.fixture(scope="session")
def structures():
    """A molecule of three atoms, and a crystal of two."""
    places = np.random.default_rng(0).uniform(0, 1.5, (5, 3))
    nodes = [{"element": element, "position": at} for element, at in zip("OHHOH", places, strict=True)]
    return [{"atoms": {"nodes": nodes[:3]}}, {"atoms": {"nodes": nodes[3:], "cell": 2.2 * np.eye(3)}}]


@pytest.fixture(scope="session")
def run(atoms, structures):
    """Its scaling has a large shift, or an offset for each element."""
    samples = [sample | {"energy": -2079.1 - k} for k, sample in enumerate(structures * 3)]
    return eqc.loads(ATOMS, **{"train.epochs": 0}).train(samples, progress=False)
