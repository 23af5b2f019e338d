"""What a model is made of: qubits, weights, gates and depth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from eqc import limits
from eqc.analysis.instance import LabelledInstance
from eqc.analysis.lie import algebra_dimension
from eqc.circuit.calls import CallRecord
from eqc.circuit.operations import EvolveOperation, GateOperation, Operation, unrolled_length
from eqc.engine.settings import EngineSettings
from eqc.interpret.tensor import Axis, constant
from eqc.interpret.unfold import EduStep, EvolveStep, GateStep, GroupStep, LoopStep, Step
from eqc.portable.paulis import collected
from eqc.samples.draw import random_weights
from eqc.samples.weights import Weights, frozen_entries

if TYPE_CHECKING:
    from eqc.analysis.simulation import Simulation


@dataclass(frozen=True)
class CalledInfo:
    """A called circuit: how often it runs for one sample, and the counts of its first run."""

    calls: int
    runs: int
    qubits: int
    gates: dict[str, int]
    entangling_gates: int
    depth: int

    def __str__(self) -> str:
        gates = [f"{count:,} {name}" for name, count in self.gates.items()]
        return (
            f"{_counted(self.runs, 'run')} in {_counted(self.calls, 'call')}, "
            f"each of {_counted(self.qubits, 'qubit')}, depth {self.depth:,} and "
            + _itemised(_counted(sum(self.gates.values()), "gate"), gates)
        )


@dataclass(frozen=True, repr=False)
class Info:
    """The counts are of one sample's main circuit as the spec writes it: an `evolve` is one gate."""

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
    depth: int | None
    """None for a circuit with too many gates to unroll."""
    symmetries: list[str]
    outputs: list[str]
    lie_dimension: int | None
    circuits: dict[str, CalledInfo]
    simulations: list["Simulation"]
    """Of each circuit that is run, the main one first."""

    @property
    def method(self) -> str | None:
        return self.simulations[0].method if self.simulations else None

    @property
    def classically_simulable(self) -> bool:
        """Whether each circuit was found to take polynomial time. False is no proof that one is hard."""
        return all(simulation.classically_simulable for simulation in self.simulations)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"method": self.method, "classically_simulable": self.classically_simulable}

    def rows(self) -> dict[str, str]:
        tables = [name + (str(list(shape)) if shape else "") for name, shape in self.tables.items()]
        gates = {name: f"{count:,} {name}" for name, count in self.gates.items()}
        if "evolve" in gates:
            gates["evolve"] += f" ({self.evolved_terms:,} Pauli terms)"
        frozen = f", {self.frozen:,} of them frozen" if self.frozen else ""
        graphs = [
            f"{name} has {nodes} nodes and {edges} edges" for name, (nodes, edges) in self.graphs.items()
        ]
        rows = {
            "model": self.name,
            **({"sample": ", ".join(graphs)} if graphs else {}),
            "qubits": f"{self.qubits:,}",
            "weights": _itemised(f"{self.weights:,}{frozen}", tables),
            "gates": _itemised(f"{sum(self.gates.values()):,}", list(gates.values())),
            "entangling": f"{self.entangling_gates:,}",
            "depth": "not counted" if self.depth is None else f"{self.depth:,}",
            **{f"circuit {name}": str(called) for name, called in self.circuits.items()},
            "symmetries": ", ".join(self.symmetries) or "none",
            "outputs": ", ".join(self.outputs) or "none",
            **{name: text for simulation in self.simulations for name, text in simulation.rows().items()},
        } | ({} if self.lie_dimension is None else {"Lie algebra": f"dimension {self.lie_dimension:,}"})
        absent = ("qubits", "gates", "entangling", "depth") if self.circuits and not self.qubits else ()
        return {name: value for name, value in rows.items() if name not in absent}

    def __repr__(self) -> str:
        rows = self.rows()
        width = max(11, *map(len, rows)) + 2
        return "\n".join(f"{name:{width}}{value}" for name, value in rows.items())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _itemised(total: str, parts: list[str]) -> str:
    return f"{total}: {', '.join(parts)}" if parts else total


class _Kind(NamedTuple):
    """Gates that are counted alike."""

    name: str
    entangles: bool
    terms: int


def summarise(
    instance: LabelledInstance, *, lie: bool = False, settings: EngineSettings | None = None
) -> Info:
    """The counts; with `lie`, the dynamical Lie algebra's dimension; with `settings`, how it is simulated."""
    program, kinds, gates, depth, found = instance.program, Counter[_Kind](), Counter[str](), None, []
    # At the initial weights, a term with a coefficient of 0 would go uncounted.
    weights = random_weights(program, np.random.default_rng(0))
    state, body = replace(instance, weights=weights).steps
    if sum(map(unrolled_length, state + body)) <= limits.CHECKED_GATES:
        circuit = instance.operations_at(weights)
        kinds, depth = Counter(map(_kind, circuit)), _depth(circuit)
    else:
        for kind, count in _counts(state + body, ()):
            kinds[kind] += count
    for kind, count in kinds.items():
        gates[kind.name] += count
    if settings:
        from eqc.analysis.simulation import simulations

        found = simulations(instance, settings)
    return Info(
        name=program.name,
        graphs=instance.graph_sizes,
        qubits=instance.qubits,
        weights=sum(prod(param.shape) for param in program.params.values()),
        frozen=sum(int(mask.sum()) for mask in frozen_entries(program).values()),
        tables={name: param.shape for name, param in program.params.items()},
        gates=dict(gates.most_common()),
        entangling_gates=sum(count for kind, count in kinds.items() if kind.entangles),
        evolved_terms=sum(count * kind.terms for kind, count in kinds.items()),
        depth=depth,
        symmetries=list(program.symmetries),
        outputs=list(program.outputs),
        lie_dimension=algebra_dimension(instance) if lie else None,
        circuits={
            name: _called(calls, instance, weights) for name, calls in instance.calls_at(weights).items()
        },
        simulations=found,
    )


def _called(calls: Sequence[CallRecord], instance: LabelledInstance, weights: Weights) -> CalledInfo:
    first = calls[0].alone(0, instance)
    circuit, runs = first.operations_at(weights), sum(call.count for call in calls)
    gates = dict(Counter(map(name_of, circuit)).most_common())
    entangling = sum(_kind(operation).entangles for operation in circuit)
    return CalledInfo(len(calls), runs, first.qubits, gates, entangling, _depth(circuit))


def name_of(operation: Operation) -> str:
    if isinstance(operation, GateOperation):
        return operation.gate.name
    return "evolve" if isinstance(operation, EvolveOperation) else "prepare"


def _kind(operation: Operation) -> _Kind:
    if isinstance(operation, EvolveOperation):
        entangles = any(len(string) > 1 for _, string in operation.terms)
        return _Kind("evolve", entangles, len(collected(operation.terms)))
    return _Kind(name_of(operation), len(operation.wires) > 1, 0)


def _counts(steps: Iterable[Step], loops: tuple[Axis, ...]) -> Iterator[tuple[_Kind, int]]:
    """Without unrolling. The terms of an `evolve` count as they are written."""
    for step in steps:
        match step:
            case LoopStep():
                yield from _counts(step.body, (*loops, step.axis))
            case GroupStep():
                yield from _counts(step.body, loops)
            case EduStep():
                yield from _counts(step.basis + step.diagonal + step.basis, loops)
            case _:
                active = step.active or constant(True)
                count = int(active.data.sum()) * prod(axis.size for axis in loops if axis not in active.axes)
                if isinstance(step, EvolveStep):
                    letters = step.operator.letters
                    yield (
                        _Kind("evolve", bool(((letters.data > 0).sum(axis=-1) > 1).any()), letters.shape[0]),
                        count,
                    )
                else:
                    name = step.gate.name if isinstance(step, GateStep) else "prepare"
                    yield _Kind(name, step.wires.shape[0] > 1, 0), count


def _depth(circuit: Iterable[Operation]) -> int:
    reached: dict[int, int] = defaultdict(int)
    for wires in (operation.wires for operation in circuit):
        reached.update(dict.fromkeys(wires, 1 + max((reached[wire] for wire in wires), default=0)))
    return max(reached.values(), default=0)
