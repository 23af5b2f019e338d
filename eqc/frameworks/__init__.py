"""A model as a layer of a Torch or Flax network. Those libraries are extras, which only this package imports.

`torch_layer` and `flax_layer` are the modules, and `layers` has what they share: how a call's arguments are
read, and which weights an optimiser sees. Torch runs the model through `torch_autograd`, which calls the
compiled functions of `derivatives`.
"""
