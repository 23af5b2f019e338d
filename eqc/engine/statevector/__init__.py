"""The state-vector method, and its two executors."""
