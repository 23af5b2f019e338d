"""The code generator: from a program to the text of model.py, runtime.py and train.py.

Start at `emit`. `declarations`, `circuits`, `statements` and `expressions` print the model, and consult a
`scope`. `link` gathers what it needs of `eqc.portable` and a target, for runtime.py.
"""
