"""Deciding whether a circuit is equivariant at any width, with no state vector of the whole.

Start at `certificate`, which drives the rest and says why a pass is sound.

- `symmetry_unitary`: U(g), in a form that can be moved through gates.
- `segments`: cutting the circuits at x and at g·x at the same places.
- `matching`: cancelling the two against each other.
- `remainders`: deciding what is left, by small simulations or Pauli propagation.
- `witnesses`: a measured difference on a few wires, where what is left is too large for that.
"""
