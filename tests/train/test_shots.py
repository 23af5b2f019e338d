import jax
import numpy as np
import pytest

import eqc
from eqc.engine.shots import with_shots

SHOTS, DRAWS, ANGLE = 200, 4000, 0.7
SPEC = f"""
eqc: 1
qubits: q[3]
params: {{w: {ANGLE}}}
circuit: ["ry(w) q[i] for i in 3"]
outputs:
  z: expval(Z(q[0]))
  up: probability(Z(q[1]), 1)
train: {{minimise: z, epochs: 150, learning_rate: 0.05, shots: {SHOTS}}}
"""


def test_values_and_derivatives_have_the_noise_of_the_shots():
    model = eqc.loads(SPEC)
    batch = with_shots(model.batch([{}] * DRAWS), SHOTS, jax.random.PRNGKey(0))
    values, slopes = jax.jit(lambda w: jax.jvp(lambda w: model.apply({"w": w}, batch), (w,), (1.0,)))(ANGLE)
    z, up = np.cos(ANGLE), np.cos(ANGLE / 2) ** 2
    # Three gates share the weight, and parameter shift has a variance of at most 1 / (2 shots) for each.
    cases = [
        (values["z"], z, (1 - z**2) / SHOTS),
        (values["up"], up, up * (1 - up) / SHOTS),
        (slopes["z"], -np.sin(ANGLE), 3 / (2 * SHOTS)),
    ]
    for drawn, mean, variance in cases:
        assert np.mean(drawn) == pytest.approx(mean, abs=4 * np.sqrt(variance / DRAWS))
        assert np.var(drawn) == pytest.approx(variance, rel=0.1)
    assert np.allclose(values["up"] * SHOTS, np.round(values["up"] * SHOTS))


def test_training_is_noisy_but_its_metrics_are_exact():
    run = eqc.loads(SPEC).train(progress=False)
    assert run.metrics["train"]["z"]["mean"] == pytest.approx(np.cos(run.params["w"]), abs=1e-12)
    assert run.metrics["train"]["z"]["mean"] < -0.999
    counts = np.array([record.train_loss for record in run.history[1:]]) * SHOTS / 2
    assert np.allclose(counts, counts.round())
