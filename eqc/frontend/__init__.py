"""From YAML or .eqc text to a Program."""
