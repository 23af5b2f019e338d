"""What a model is made of: qubits, weights, gates and depth."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from math import prod
from typing import Any

import numpy as np

from eqc.analysis.instance import LabelledInstance
from eqc.analysis.lie import algebra_dimension
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation
from eqc.portable.paulis import collected
from eqc.samples.draw import random_weights
from eqc.samples.weights import frozen_entries


@dataclass(frozen=True, repr=False)
class Info:
    """The counts are of one sample's circuit as the spec writes it: an `evolve` is one gate."""

    name: str
    graphs: dict[str, tuple[int, int]]
    """The nodes and edges of each graph in that sample."""
    qubits: int
    weights: int
    frozen: int
    tables: dict[str, tuple[int, ...]]
    gates: dict[str, int]
    entangling_gates: int
    """Gates that couple two or more wires."""
    evolved_terms: int
    depth: int
    symmetries: list[str]
    outputs: list[str]
    lie_dimension: int | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def rows(self) -> dict[str, str]:
        tables = [name + (str(list(shape)) if shape else "") for name, shape in self.tables.items()]
        gates = {name: f"{count:,} {name}" for name, count in self.gates.items()}
        if "evolve" in gates:
            gates["evolve"] += f" ({self.evolved_terms:,} Pauli terms)"
        frozen = f", {self.frozen:,} of them frozen" if self.frozen else ""
        graphs = [
            f"{name} has {nodes} nodes and {edges} edges" for name, (nodes, edges) in self.graphs.items()
        ]
        return {
            "model": self.name,
            **({"sample": ", ".join(graphs)} if graphs else {}),
            "qubits": f"{self.qubits:,}",
            "weights": _itemised(f"{self.weights:,}{frozen}", tables),
            "gates": _itemised(f"{sum(self.gates.values()):,}", list(gates.values())),
            "entangling": f"{self.entangling_gates:,}",
            "depth": f"{self.depth:,}",
            "symmetries": ", ".join(self.symmetries) or "none",
            "outputs": ", ".join(self.outputs) or "none",
        } | ({} if self.lie_dimension is None else {"Lie algebra": f"dimension {self.lie_dimension:,}"})

    def __repr__(self) -> str:
        return "\n".join(f"{name:13}{value}" for name, value in self.rows().items())


def _itemised(total: str, parts: list[str]) -> str:
    return f"{total}: {', '.join(parts)}" if parts else total


def summarise(instance: LabelledInstance, *, lie: bool = False) -> Info:
    """The counts, and with `lie` the dimension of the dynamical Lie algebra."""
    program = instance.program
    # At the initial weights, a term with a coefficient of 0 would go uncounted.
    circuit = instance.operations_at(random_weights(program, np.random.default_rng(0)))
    return Info(
        name=program.name,
        graphs=instance.graph_sizes,
        qubits=instance.qubits,
        weights=sum(prod(param.shape) for param in program.params.values()),
        frozen=sum(int(mask.sum()) for mask in frozen_entries(program).values()),
        tables={name: param.shape for name, param in program.params.items()},
        gates=dict(Counter(map(name_of, circuit)).most_common()),
        entangling_gates=sum(map(_entangles, circuit)),
        evolved_terms=sum(len(collected(op.terms)) for op in circuit if isinstance(op, EvolveOperation)),
        depth=_depth(circuit),
        symmetries=list(program.symmetries),
        outputs=list(program.outputs),
        lie_dimension=algebra_dimension(instance) if lie else None,
    )


def name_of(operation: Operation) -> str:
    if isinstance(operation, GateOperation):
        return operation.gate.name
    return "evolve" if isinstance(operation, EvolveOperation) else "prepare"


def _entangles(operation: Operation) -> bool:
    if isinstance(operation, EvolveOperation):
        return any(len(string) > 1 for _, string in operation.terms)
    return len(operation.wires) > 1


def _depth(circuit: Iterable[Operation]) -> int:
    reached: dict[int, int] = defaultdict(int)
    for wires in (operation.wires for operation in circuit):
        reached.update(dict.fromkeys(wires, 1 + max((reached[wire] for wire in wires), default=0)))
    return max(reached.values(), default=0)
