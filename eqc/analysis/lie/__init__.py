"""The dynamical Lie algebra: `generators` reads its generators off a circuit, `closure` finds its size."""
