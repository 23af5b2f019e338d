"""The spec that a tensor network makes cheap."""

import time
from dataclasses import replace

import jax.numpy as jnp
import numpy as np

from benchmarks.inputs import molecule_graph
from benchmarks.peers import drugs as peers
from benchmarks.steps import random_params
from benchmarks.timing import assert_same
from benchmarks.wide.frame import load, measure

IBUPROFEN = "CC(C)Cc1ccc(cc1)C(C)C(=O)O"
DIAZEPAM = "CN1C(=O)CN=C(c2ccccc2)c2cc(Cl)ccc12"
IMATINIB = "Cc1ccc(NC(=O)c2ccc(CN3CCN(C)CC3)cc2)cc1Nc1nccc(-c2cccnc2)n1"
PHENYLALANINE = "NC(Cc1ccccc1)C(=O)"
TARGET = 1.0


def _molecule(model, graph, others):
    return measure(
        model, len(graph["nodes"]), [{"mol": graph}], lambda out: jnp.mean((out["gap"] - TARGET) ** 2), others
    )


def drugs():
    """One molecule a step, since the peer compiles a program for each: for minutes, if it is a peptide."""
    model = load("drugs")
    params = random_params(model)
    peers.quimb_gap(params, molecule_graph("CCO"))  # it compiles helpers when they are first used
    for graph in map(molecule_graph, (IBUPROFEN, DIAZEPAM, IMATINIB)):
        point = _molecule(
            model, graph, {"cotengra with JAX": peers.cotengra(params, [graph], np.array([TARGET]))}
        )
        start = time.perf_counter()
        value = peers.quimb_gap(params, graph)
        seconds = time.perf_counter() - start
        assert_same(model.apply(params, model.batch([{"mol": graph}]))["gap"][0], value, "quimb")
        yield replace(point, peers=point.peers | {"quimb, values alone": seconds})
    for residues in (10, 91):
        yield _molecule(model, molecule_graph(PHENYLALANINE * residues + "O"), {})
