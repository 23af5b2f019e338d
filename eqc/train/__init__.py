"""Training, runs and prediction.

Start at `training`, which checks the `claims`, builds a `problem` (`split`, `targets`, `scaling`, `losses`,
`metrics`) with the constants that `inference` takes from the data, runs the optimisers
(`fit`: `descent`, then `refinement`) and writes the run's `folder`. The result is a `trained` model, which
predicts, with `classifiers` for probabilities.
`batches` pads samples to their size classes, `sweep` trains many,
and `harness` serves an emitted `train.py`.
"""
