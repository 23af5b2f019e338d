"""One shared lowering, and one small emitter per target."""
