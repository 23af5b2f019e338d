"""The shared lowering: plain Python and NumPy, whose source every emitted module embeds.

`backends.link` copies the top-level definitions that a model reaches into one file. So each top-level name
is unique across this package, and nothing here imports the rest of eqc.
"""
