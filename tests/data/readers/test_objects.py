"""Graphs, states and samples from JSON, NPZ, NetworkX and Python."""

import json

import networkx as nx
import numpy as np
import pytest

from eqc.data.load import load_dataset
from eqc.data.sources import data_path
from eqc.frontend.load import examples, load_spec

WEIGHTED = """
inputs:
  g:
    nodes: {x: real}
    edges: {weight: positive real}
outputs:
  y: sum(e.weight for e in g.edges)
"""
STATE = "qubits: q[1]\ninputs: {psi: 'state[q]'}\nstate: ['prepare(psi) q']\noutputs: {y: 'expval(Z(q[0]))'}"


def path_graph():
    graph = nx.Graph(y=7.0)
    graph.add_nodes_from([((0, 0), {"x": 1.0}), ((0, 1), {"x": 2.0}), ("c", {"x": 3.0})])
    graph.add_weighted_edges_from([((0, 0), (0, 1), 0.5), ((0, 1), "c", 1.5)])
    return graph


def test_one_graph_in_every_form(spec, file, tmp_path):
    graph = path_graph()
    node_link = nx.node_link_data(graph, edges="links")
    np.savez(tmp_path / "a.npz", adjacency=[nx.to_numpy_array(graph)], x=[[1, 2, 3]], y=[7])
    plain = {"nodes": [{"x": 1}, {"x": 2}, {"x": 3}], "edges": [[0, 1, 0.5], [1, 2, 1.5]]}
    sources = [
        [graph],
        [{"g": graph, "y": 7}],
        {"g": [graph], "y": [7]},
        file("a.jsonl", json.dumps(node_link) + "\n\n"),
        file("b.jsonl", json.dumps({"g": plain, "Y": "7"})),
        file("c.jsonl", json.dumps([plain | {"label": 7}], indent=1)),
        file("a.json", json.dumps([{"graph": nx.node_link_data(graph, edges="edges"), "y": 7}])),
        tmp_path / "a.npz",
    ]
    for source in sources:
        dataset = load_dataset(spec(WEIGHTED), source)
        edges = dataset.batch["g"]["edges"]
        assert [edges[k].tolist() for k in ("source", "target", "weight")] == [
            [[0, 1]],
            [[1, 2]],
            [[0.5, 1.5]],
        ]
        assert dataset.batch["g"]["nodes"]["x"].tolist() == [[1, 2, 3]]
        assert dataset.targets["y"].tolist() == [7]


def test_labels_on_nodes_are_padded(spec):
    model = spec(WEIGHTED + "  t[v in g.nodes]: v.x\n")
    large, small = path_graph(), path_graph().subgraph(["c"]).copy()
    for graph in (large, small):
        nx.set_node_attributes(graph, 4.0, "t")
    assert load_dataset(model, [small, large]).targets["t"].tolist() == [[4, 0, 0], [4, 4, 4]]
    listed = [{"g": path_graph(), "t": [1, 2, 3]}]
    assert load_dataset(model, listed).targets["t"].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"g": ', "not valid JSON"),
        ('{"y": 1, "y": 2}', "'y' is given twice"),
        ("[" * 100_000, "not valid JSON"),
        ("3", "neither a graph nor a square matrix"),
        ('{"nodes": [{"x": 1}], "edges": [], "y": NaN}', "'y' is nan"),
        ('{"nodes": [{"x": 1}], "edges": [], "y": [1, 2]}', "expects one number"),
        ('{"nodes": [{"x": 1}], "edges": [], "y": 1, "directed": true}', "the graph is directed"),
        ('{"nodes": [{"x": 1}], "edges": [[0, 1, 1]], "y": 1}', "not in the graph"),
        ('{"nodes": [{"x": 1}, {"x": 1}], "edges": [[0, 1, -1]], "y": 1}', "outside its range"),
        ('{"nodes": [{}], "edges": [], "y": 1}', "'x' is missing"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_record_is_named(spec, file, refusal, line, expected):
    good = json.dumps(nx.node_link_data(path_graph(), edges="edges"))
    message = refusal(spec(WEIGHTED), file("bad.jsonl", f"{good}\n\n{line}\n"))
    assert "bad.jsonl:3, record 2: " in message
    assert expected in message


def test_complex_states(spec, file, tmp_path, refusal):
    np.savez(tmp_path / "a.npz", psi=[[0.6, 0.8j]])
    written = [[[0.6, 0], [0, 0.8]], [0.6, "0.8j"], {"real": [0.6, 0], "imag": [0, 0.8]}]
    lines = file("a.jsonl", "\n".join(json.dumps({"psi": value}) for value in written))
    for source in (tmp_path / "a.npz", lines, file("a.csv", "psi0,psi1\n0.6,(0+0.8j)")):
        assert (load_dataset(spec(STATE), source).batch["psi"] == [0.6, 0.8j]).all()
    assert "sample 0: 'psi' is not a normalised state" in refusal(spec(STATE), [{"psi": [1, 1]}])


def test_real_inputs_refuse_complex_and_transposed_arrays(spec, refusal):
    model = spec("inputs: {x: 'real[2, 3]'}\noutputs: {y: sum(x)}")
    assert "has shape (3, 2)" in refusal(model, [{"x": np.ones((3, 2))}])
    assert "not an array of real numbers" in refusal(model, [{"x": np.ones((2, 3)) * 1j}])


def test_a_model_with_no_input_has_one_sample(variant):
    dataset = load_dataset(variant("ising"))
    assert (len(dataset), dataset.targets, len(dataset.batch["_samples"])) == (1, {}, 1)


def test_take(qm9):
    dataset = load_dataset(qm9, [{"mol": "C" * n, "gap": n, "split": "test"} for n in (1, 2, 3)]).take([2, 0])
    assert (dataset.targets["gap"].tolist(), dataset.place(0)) == ([3, 1], "the data, sample 2")


def test_a_relative_file_is_beside_the_spec_that_names_it(tmp_path, file):
    file("mine.csv", "smiles,gap\nC,1\n")
    file("base.yaml", "eqc: 1\nextends: qm9_edu\ndata: {file: mine.csv}")
    (tmp_path / "below").mkdir()
    assert len(load_dataset(load_spec(file("below/child.yaml", "eqc: 1\nextends: ../base")))) == 1


def test_a_copied_example_finds_the_shipped_data(file):
    copy = load_spec(file("copy.yaml", examples()["water"].read_text()))
    assert data_path(copy).name == "water.extxyz"
    dataset = load_dataset(copy)
    assert (len(dataset), dataset.notes) == (850, ())
    assert "energy" not in load_dataset(copy, file("mine.xyz", data_path(copy).read_text() + "\n")).units
