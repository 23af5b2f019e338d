"""Circuit diagrams."""
