"""From files to samples, and from predictions to files.

A reader turns one format into `Records`: named columns of raw values. `Inputs` and `Labels` then find
what a spec needs among those columns, whatever the format was.
"""
