"""eqc beside the fastest other ways to train the same models. See docs/performance.md."""
