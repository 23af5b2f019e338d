"""Reading circuits that were written in an SDK."""
