"""Circuit diagrams: `diagram` lays one out and prints it, `picture` paints it, `display` is for notebooks."""
