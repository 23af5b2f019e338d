"""Circuits whose results set later circuits' angles, against the closed form."""

import numpy as np

from eqc.backends.targets import sdk_target
from eqc.portable.batches import batch_jacobian, predict_batch
from eqc.portable.inputs import Reals
from eqc.portable.model import ModelDefinition
from eqc.portable.operators import paulis
from eqc.portable.tape import Recorder


def cosine(final, angle):
    return final.call(
        {"q": ()},
        lambda qc, q: qc.rotate("Y", [q], angle),
        lambda final, q: final.expval(paulis({"Z": 1}, q)),
    )


def outputs(final, params, x):
    first, second = cosine(final, params["w"] * x), cosine(final, x)
    # The samples part ways here, after their first round has run.
    return {"y": cosine(final, params["w"] * first + second) if first > 0 else first}


MODEL = ModelDefinition({"w": ()}, dict, {"x": Reals()}, lambda x: {}, None, outputs, Recorder, calls=True)


def closed_form(w, x):
    return np.where(np.cos(w * x) > 0, np.cos(w * np.cos(w * x) + np.cos(x)), np.cos(w * x))


def test_each_round_is_one_job_and_derivatives_chain_through_them():
    x, jobs = np.array([0.3, 3.0, 0.9]), []

    def measurer(sweeps):
        jobs.append([sweep.rows for sweep in sweeps])
        return sdk_target("qiskit").measurer()(sweeps)

    samples = [{"x": value} for value in x]
    np.testing.assert_allclose(predict_batch(MODEL, {"w": 0.7}, samples, measurer)["y"], closed_form(0.7, x))
    slopes = batch_jacobian(MODEL, {"w": 0.7}, samples, measurer)["y"]["w"]
    np.testing.assert_allclose(
        slopes, (closed_form(0.700001, x) - closed_form(0.699999, x)) / 2e-6, atol=1e-8
    )
    assert jobs == [[6], [2], [12], [6]]
