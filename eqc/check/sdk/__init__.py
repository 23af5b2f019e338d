"""Checking a circuit that was written in an SDK, as a black box. Start at `checker.check_function`.

executions  what an SDK runs for one sample (`eqc.backends.importers` makes these), and how two compare
trial       the instance and the trial that the driver gets in place of a spec's
checker     the keywords of `eqc.check_circuit` as a program, and the verdicts
"""
