"""The same models without eqc. Each builder gives `step()`: the loss and its gradient for one batch."""
