"""Emitted modules: one `predict_many` against a loop over `predict`, in each SDK's simulators."""

import runpy
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import eqc
from benchmarks.inputs import water_batch
from benchmarks.timing import against, assert_same, median_seconds


def simulators():
    """For each, its SDK and the options that choose it."""
    import pennylane as qml
    from qiskit_aer.primitives import EstimatorV2

    return {
        "Qiskit's `Statevector`": ("qiskit", {}),
        "Aer's estimator": ("qiskit", {"estimator": EstimatorV2()}),
        "`cirq.Simulator`": ("cirq", {}),
        "`default.qubit`": ("pennylane", {}),
        "`lightning.qubit`": ("pennylane", {"device": qml.device("lightning.qubit")}),
    }


def one_by_one(predict, samples):
    return {"energy": np.array([predict(**sample)["energy"] for sample in samples])}


def batches():
    model = eqc.load("water")
    samples = [{"oxygen": atoms[0], "hydrogen": atoms[1:]} for atoms in water_batch()[0]]
    for name, (sdk, options) in simulators().items():
        with TemporaryDirectory() as folder:
            module = runpy.run_path(str(model.compile(sdk, folder).path / "model.py"))
        params = module["init_params"]()
        batch = partial(module["predict_many"], params, samples, **options)
        loop = partial(one_by_one, partial(module["predict"], params, **options), samples)
        assert_same(batch(), loop(), name)
        peers = {"a loop over `predict`": median_seconds(loop, budget=0, least=1)}
        yield against(f"`predict_many` of 256 waters in {name}", median_seconds(batch), peers)
