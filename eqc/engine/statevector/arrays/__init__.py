"""The array executor: a plan in plain JAX, for GPUs and for batches sharded over devices."""
