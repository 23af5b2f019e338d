"""The code generator: from a program to the text of model.py and train.py.

Start at `emit`. The model is printed by `declarations`, `statements`, `records` and `expressions` (with
`sets`, `calls` and `comprehensions`), which all consult a `scope`. `link` adds what it needs of
`eqc.portable`.
"""
