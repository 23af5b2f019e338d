"""Training, runs and prediction.

Start at `training`, which checks the `claims`, has `preparation` build a `problem` (`split`, `targets`,
`scaling`, `losses`, `free_weights`) with the constants of `inference` and any `warm_start`, runs the
optimisers (`fit`: `descent`, then `refinement`) and writes the run's `folder`. The result is a `trained`
model, which predicts, with `classifiers` for probabilities and `results` for the users' own names.
What a run has `seen` is kept out of the tests of runs that start from it.
A `comparison` of labels and predictions feeds the `metrics` and `plots`, in training and in `evaluation`.
`execution` puts a problem under noise, or makes it a `backend_problem`, whose circuits run outside JAX.
`batches` pads samples to their size classes, and `data_parallel` spreads them over devices, and over the
processes of a `cluster`, which begin with a `meeting` and whose threads need `scheduling`.
`sweep` trains many runs, as for `cross_validation` and for an `ensemble` with its `uncertainty`, and
`launch` chooses among those by a user's options. `harness` serves an emitted `train.py`, and `streaming`
predicts large files a part at a time.
"""
