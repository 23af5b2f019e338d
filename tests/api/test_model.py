import copy
import pickle

import jax
import numpy as np
import pytest

import eqc

MODEL = eqc.load("water", depth=1)
SAMPLES = [{"oxygen": [0, 0, 0], "hydrogen": [[0, 0, 1], [length, 0, 0]]} for length in (0.5, 1.5, 2.5)]


def test_vmap_over_the_samples_of_a_batch():
    params, batch = MODEL.init(), MODEL.batch(iter(SAMPLES))
    mapped = jax.vmap(lambda one: MODEL.apply(params, one))(batch)["energy"]
    np.testing.assert_allclose(mapped, MODEL.apply(params, batch)["energy"], rtol=0, atol=1e-13)
    assert len(set(mapped.tolist())) == 3


def test_scaling_travels_with_the_weights():
    params, batch = MODEL.init(), MODEL.batch(SAMPLES)
    scaled = MODEL.apply(params | {"_scale_energy": 2.0, "_shift_energy": -7.0}, batch)["energy"]
    np.testing.assert_allclose(scaled, 2 * MODEL.apply(params, batch)["energy"] - 7, rtol=0, atol=1e-13)


def test_a_copy_leaves_what_was_compiled_behind():
    MODEL.apply(MODEL.init(), MODEL.batch(SAMPLES))
    copied = copy.deepcopy(MODEL)
    assert copied.program == MODEL.program
    assert "forward" in vars(MODEL) and "forward" not in vars(copied)


def test_a_run_that_has_predicted_can_go_to_another_process():
    text = "{eqc: 1, inputs: {x: real}, params: {w: 1}, outputs: {y: w * x}, train: {epochs: 0}}"
    run = eqc.loads(text).train([{"x": k, "y": 9 * k} for k in range(4)], progress=False)
    expected = run.predict([{"x": 2}])
    assert pickle.loads(pickle.dumps(run)).predict([{"x": 2}]) == expected


def test_one_sample_in_place_of_a_list():
    with pytest.raises(eqc.EqcError, match=r"model\.batch\(\[sample\]\)"):
        MODEL.batch(SAMPLES[0])
    with pytest.raises(eqc.EqcError, match=r"model\.batch\(samples\)"):
        MODEL.apply(MODEL.init(), SAMPLES)
