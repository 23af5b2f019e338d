"""Running a model's circuit in an SDK.

Start at `predict.SdkPredictor`. `estimates` gives standard errors, and `results` lays all out as a batch.
`devices` simulates noise in Aer and `noisy_model` in eqc's own engine, and `noise_report` is `eqc noise`.
`gradients` serves training.
"""
