"""Running a model's circuit in an SDK.

Start at `predict.SdkPredictor`. `estimates` gives the standard errors of outputs and forces.
`devices` simulates noise, and `noise_report` is `eqc noise`.
"""
