import pickle
import re

import numpy as np
import pytest

import eqc
from eqc.samples.decode import unpadded
from eqc.samples.encode import SampleError, encode, stack

PROGRAM = eqc.loads(
    """eqc 1
    qubits q[1]
    input d: symmetric positive real[2, 2]
    input t: real(0, 1)
    input a: amplitude[2]
    input psi: state[q]
    input g { nodes { n: 1..3 }; edges { bond: [single, double] } }""",
    "spec.eqc",
).program
NODES, EDGE = [{"n": 1}, {"n": 3}], {"source": 0, "target": 1, "bond": "double"}
GOOD = {
    "d": [[1, 2], [2, 1]],
    "t": 1,
    "a": [0, 2],
    "psi": [0.6, 0.8j],
    "g": {"nodes": NODES, "edges": [EDGE]},
}


def graph(nodes=NODES, edges=(EDGE,)):
    return {"g": {"nodes": nodes, "edges": edges}}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"d": [[1, 2], [3, 1]]}, "'d' is not symmetric"),
        ({"d": [[1, 0], [0, 1]]}, "'d' is 0, but must be positive"),
        ({"d": [1, 2]}, "'d' has shape (2,), but the model declares (2, 2)"),
        ({"t": 1.5}, "'t' is 1.5, outside its range 0 to 1"),
        ({"t": float("nan")}, "'t' is not finite: it holds nan"),
        ({"t": "0.5"}, "'t' must be real numbers"),
        ({"t": 0.5j}, "'t' must be real numbers"),
        ({"t": None}, "'t' must be real numbers"),
        ({"a": [0, 0]}, "'a' has only zero amplitudes"),
        ({"psi": [1, 1]}, "'psi' is not a normalised state"),
        (graph([], []), "has no nodes"),
        (graph(None, []), "needs lists of nodes and edges"),
        (graph([{"id": [0], "n": 1}], []), "with numbers or text as ids"),
        (graph([{"id": 1, "n": 1}, {"n": 1}], []), "two nodes have the same id"),
        (graph(edges=[EDGE | {"bond": {}}]), "'bond' is {}, which is not in"),
        (graph([{"n": 1}, {"n": 4}]), "'n' is 4, which is not in 1..3"),
        (graph([{"n": 1}, {"n": 1.5}]), "'n' is 1.5, which is not in 1..3"),
        (graph([{"n": 1}, {"N": 1}]), "the node feature 'n' is missing"),
        (graph(edges=[EDGE | {"bond": "triple"}]), "'bond' is 'triple', which is not in [single, double]"),
        (graph(edges=[EDGE | {"target": -1}]), "ends at a node that is not in the graph"),
        (graph(edges=[EDGE | {"target": 0}]), "joins a node to itself"),
        (graph(edges=[EDGE, EDGE | {"source": 1, "target": 0}]), "is listed twice"),
    ],
)
def test_a_bad_sample_is_named_with_its_cause(change, cause):
    with pytest.raises(SampleError, match=f"sample 1: .*{re.escape(cause)}"):
        stack(PROGRAM, [GOOD, GOOD | change, GOOD])


def test_edges_may_name_nodes_by_id():
    nodes = [{"id": "b", "n": 1}, {"id": "a", "n": 2}]
    edges = encode(PROGRAM, GOOD | graph(nodes, [EDGE | {"source": "a", "target": "b"}]))["g"]["edges"]
    assert (edges["source"].tolist(), edges["target"].tolist(), edges["bond"].tolist()) == ([1], [0], [1])


@pytest.mark.parametrize("row", range(7))
def test_the_first_of_several_bad_samples_is_named(row):
    samples = [GOOD] * row + [GOOD | graph([{"n": 1}, {"n": 4}])] + [GOOD | graph([{"n": "x"}, {"n": 1}])] * 3
    with pytest.raises(SampleError, match=f"sample {row}: 'n' is 4"):
        stack(PROGRAM, samples)


def test_a_misspelt_input_is_pointed_out():
    with pytest.raises(SampleError, match="is it spelt 'Psi'"):
        encode(PROGRAM, {key.replace("psi", "Psi"): value for key, value in GOOD.items()})


def test_unpadding_a_row_of_a_batch_gives_the_sample_alone():
    samples = [GOOD, GOOD | graph([{"n": 2}], []), GOOD | graph([*NODES, {"n": 2}])]
    batch = stack(PROGRAM, samples)
    for row, sample in enumerate(samples):
        np.testing.assert_equal(unpadded(PROGRAM, batch, row), encode(PROGRAM, sample))


def test_a_batch_of_no_samples_has_the_declared_shapes():
    batch = stack(PROGRAM, [])
    assert (batch["d"].shape, batch["psi"].dtype, batch["g"]["edges"]["bond"].shape) == (
        (0, 2, 2),
        complex,
        (0, 1),
    )


def test_a_sample_error_crosses_a_process_pool():
    error = SampleError(3, "'x' is missing", "is it spelt 'y'?")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.row) == (SampleError, str(error), 3)
