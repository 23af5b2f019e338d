"""Choosing the samples and weights that a check tries."""
