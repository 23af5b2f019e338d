"""From the text of a spec to a `Program`. Start at `load.build_spec`, which runs these stages in order:

1. `read_yaml` or `read_eqc` gives a `tree`, over which `compose` lays `extends` and `--set`.
2. `schema` validates its structure, `target_columns` gives each `--target` an output, and `syntax` parses
   the text in it.
3. `resolve` builds the typed IR, through `declarations`, `claims`, `statements`, `expressions`, `calls`
   and `index_sets`. `names` holds what is in scope, and `typecheck` the typing rules.
   `control` resolves `inverse`, `control` and `measure`, and `own_gates` the gates given by a matrix.
   `circuits` resolves the main circuit, and each call of another.
4. `twirl_bases` solves each twirl, and `fermions` multiplies out constant fermionic operators.
5. `numeric_checks` finds the mistakes that only numbers show, and `deferral` those after a measurement.

`format` writes a tree out again in either spelling.
"""
