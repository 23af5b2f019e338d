"""The public surface. The work is done in the packages below it.

Start at `model`, which has Model, Run and the loaders. `pure_model` has a Model's JAX functions.
`checking_circuits` checks circuits written in an SDK, `training` serves loops of your own, and `calculator`
and `dynamics` give a force field to ASE.
"""
