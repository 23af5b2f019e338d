"""The array executor: a plan in plain JAX, for GPUs and for batches sharded over devices.

`fusion` maps stages to the kernels of `kernels`, `layers` and `evolution`, and `executor` runs them.
"""
