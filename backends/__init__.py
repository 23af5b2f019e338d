"""From a program to code for other frameworks, and back.

build.py      `eqc compile`: writes a folder, which verify.py then runs against eqc's own result
codegen/      prints the model as Python, and copies what it needs of `eqc.portable` beside it
targets/      one module per SDK: the place to add a backend
execution/    predictions from shots or under noise, and `eqc noise`
importers/    reads an SDK's circuit, for the checker
"""
