"""Running a model's circuit in an SDK.

Start at `predict.SdkPredictor`. `estimates` turns measurements into outputs with standard errors and
derivatives. `devices` simulates noise, and `noise_report` is `eqc noise`.
"""
