"""Samples and weights: validating, padding, unpadding and drawing them."""
