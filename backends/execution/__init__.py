"""Running a model's circuit in an SDK.

Start at `predict.SdkPredictor`. `estimates` gives the standard errors of outputs and forces.
`devices` simulates noise in Aer and `noisy_model` in eqc's own engine, and `noise_report` is `eqc noise`.
`gradients` serves training.
"""
