"""Checking a circuit that was written in an SDK."""
