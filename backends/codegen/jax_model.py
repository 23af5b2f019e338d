"""The text of model.py for JAX, where eqc's engine is the simulator."""

from eqc.ir.program import Program
from eqc.run_files import SPEC

_SOURCE = '''"""{name} for JAX, written by eqc. The model is {spec}, beside this file, on eqc's engine."""

from pathlib import Path

import numpy as np

import eqc

model = eqc.load(Path(__file__).with_name("{spec}"))


def init_params(seed=0):
    return model.init(seed)


def load_params(path):
    """The weights in a params.npz, or in a run folder that has one."""
    with np.load(Path(path) / "params.npz" if Path(path).is_dir() else path, allow_pickle=False) as stored:
        return dict(stored)


def batch(samples):
    """A list of samples as one dict of arrays, each with a leading sample axis."""
    return model.batch(samples)


def apply(params, batch):
    """Every output for every sample, in the data's units. It is pure: jit, vmap and differentiate it."""
    return model.apply(params, batch)


def predict(params, /, **inputs):
    """The outputs for one sample. It takes the inputs by name: {inputs}."""
    return {{name: value[0] for name, value in apply(params, batch([inputs])).items()}}
'''


def jax_source(program: Program) -> str:
    return _SOURCE.format(name=program.name, spec=SPEC, inputs=", ".join(program.inputs) or "there are none")
