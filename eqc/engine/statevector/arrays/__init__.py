"""The array executor: a plan in plain JAX, for GPUs and for batches sharded over devices.

`fusion` maps stages to the kernels of `kernels` and `layers`, and `executor` runs them.
"""
