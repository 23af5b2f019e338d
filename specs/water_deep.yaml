# The water force field at depth 16, for dynamics and vibrations.
eqc: 1
name: water_deep
extends: water_general

constants: {depth: 16}

train: {epochs: 50, refine: 400, refine_samples: 300}
