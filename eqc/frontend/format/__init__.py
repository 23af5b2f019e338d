"""The formatter behind `eqc fmt`. Start at `convert`.

`eqc` and `yaml` each lay a tree out as `lines`, which get the original's comments back; `text` serves both.
"""
