"""The position inputs of a batch. Forces are laid out like them."""

from eqc.ir.program import Graph, Program
from eqc.samples.encode import Batch


def positions_in(program: Program, batch: Batch) -> Batch:
    found: Batch = {}
    for name, declared in program.inputs.items():
        if isinstance(declared, Graph):
            nodes = {f.name: batch[name]["nodes"][f.name] for f in declared.nodes if f.quantity == "position"}
            found |= {name: {"nodes": nodes}} if nodes else {}
        elif declared.quantity == "position":
            found[name] = batch[name]
    return found
