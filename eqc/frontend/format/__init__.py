"""The formatter behind `eqc fmt`."""
