"""The formatter behind `eqc fmt`. Start at `rewrite`, or at `convert` for text in and text out.

`eqc` and `yaml` each lay a tree out as `lines`, which get the original's comments back; `text` serves both.
"""
