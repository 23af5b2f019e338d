"""Whether a model's readout, which is all that follows the circuit, is equivariant on every state.

Start at `observables`, which compares the outputs on a random state and its image.

- `probes`: the places in a readout where a random state can hide a fault.
- `state_search`: finding states on which those places show.
"""
