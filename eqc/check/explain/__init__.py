"""From a violation to its line, its cause and a repair."""
