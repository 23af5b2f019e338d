"""Losses, optimisers and run folders."""
