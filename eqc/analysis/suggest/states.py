"""Invariant states: those among a few that are simple to prepare, or else the amplitudes of one."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product

import numpy as np

from eqc.analysis.instance import LabelledInstance, indexed, varying_sets
from eqc.analysis.suggest.printing import names_in, set_text, variable_names
from eqc.circuit.operations import exponents, operations
from eqc.diagnostics import EqcError, Source
from eqc.frontend.load import Spec
from eqc.frontend.read_eqc import read_eqc
from eqc.frontend.resolve import resolve_state
from eqc.frontend.tree import MapTree
from eqc.ir import sets
from eqc.ir.program import Program, Register
from eqc.limits import TOLERANCE
from eqc.pauli.propagation import conjugated
from eqc.pauli.sentences import PauliSentence, combination, on_zeros
from eqc.portable.arrays import Array
from eqc.symmetry.qubits import apply_steps, qubit_steps
from eqc.symmetry.twirl import Relation, fixed_generators

_MOST_TRIED, _MOST_LISTED, _WIDEST_DENSE = 100, 4, 8
_ON_EACH_WIRE: tuple[list[str], ...] = (["h {0}"], [], ["x {0}"], ["h {0}", "z {0}"], ["h {0}", "s {0}"])
_ON_EACH_PAIR = (["singlet {0}, {1}"], ["h {0}", "cx {0}, {1}"])


def invariant_states(
    spec: Spec, symmetries: Sequence[str], relations: Sequence[Relation], instance: LabelledInstance
) -> list[list[str]]:
    """Lists of statements. Each state is invariant up to a phase."""
    tried = islice(_candidates(instance.program), _MOST_TRIED)
    found = list(
        islice((lines for lines in tried if _is_invariant(lines, spec, relations, instance)), _MOST_LISTED)
    )
    if found or varying_sets(instance.program) or instance.qubits > _WIDEST_DENSE:
        return found
    loaded = ", ".join(instance.program.registers)
    states = islice(_dense_states(instance, symmetries), 1)
    return [[f"prepare([{', '.join(f'{a:.13g}' for a in state)}]) {loaded}"] for state in states]


def _candidates(program: Program) -> Iterator[list[str]]:
    registers, taken = list(program.registers.values()), names_in(program)
    own = [list(_patterns(register, taken)) for register in registers]
    # The same pattern on every register comes first.
    alike = [choice for choice in zip(*own, strict=False) if len(own) > 1]
    yield from ([line for lines in choice for line in lines] for choice in alike)
    for first, second in combinations(registers, 2):
        if first.dims == second.dims:
            indices, binders = _binders(first, taken)
            ends = [indexed(register.name, indices) for register in (first, second)]
            yield from (_looped(pattern, ends, binders) for pattern in _ON_EACH_PAIR)
    yield from ([line for lines in c for line in lines] for c in product(*own) if c not in alike)


def _patterns(register: Register, taken: set[str]) -> Iterator[list[str]]:
    indices, binders = _binders(register, taken)
    yield from (_looped(pattern, [indexed(register.name, indices)], binders) for pattern in _ON_EACH_WIRE)
    for axis, items in reversed(list(enumerate(register.dims))):
        if not items.size or items.size % 2:
            continue
        name, k = set_text(items), indices[axis]
        picks = ["0", "1"] if items.size == 2 else [f"2 * {k}", f"2 * {k} + 1"]
        if not (isinstance(items, sets.Range) and items.elements[0] == 0):
            picks = [f"({name})[{pick}]" if not items.name else f"{name}[{pick}]" for pick in picks]
        ends = [indexed(register.name, [*indices[:axis], pick, *indices[axis + 1 :]]) for pick in picks]
        halved = [] if items.size == 2 else [f"{k} in 0..len({name}) // 2 - 1"]
        yield from (_looped(p, ends, binders[:axis] + halved + binders[axis + 1 :]) for p in _ON_EACH_PAIR)
    if len(register.dims) == 1 and (register.dims[0].size or 0) > 2:
        name = set_text(register.dims[0])
        first, each = (indexed(register.name, [index]) for index in (f"{name}[0]", indices[0]))
        yield [f"h {first}", f"cx {first}, {each} for {binders[0]} if {indices[0]} != {name}[0]"]


def _binders(register: Register, taken: set[str]) -> tuple[list[str], list[str]]:
    names = list(islice(variable_names(taken), len(register.dims)))
    return names, [f"{name} in {set_text(items)}" for name, items in zip(names, register.dims, strict=True)]


def _looped(pattern: list[str], wires: list[str], binders: list[str]) -> list[str]:
    return [line.format(*wires) + (f" for {', '.join(binders)}" if binders else "") for line in pattern]


def _is_invariant(
    lines: list[str], spec: Spec, relations: Sequence[Relation], instance: LabelledInstance
) -> bool:
    """The state V|0⟩ is the one that the stabilisers S = V Z V†, one for each wire, all fix.

    So it is invariant up to a phase if U S U† - S annihilates it for every generator U.
    """
    try:
        written = read_eqc(Source("suggestion", "state {\n" + "\n".join(lines) + "\n}"))
        assert isinstance(written, MapTree)
        state = resolve_state(spec.tree, written.get("state"), instance.program.main.name)
        steps = [h for op in operations(state, instance.scope) for h in exponents(op)]
    except EqcError:
        return False
    undone = [combination([(-1, step)]) for step in reversed(steps)]
    stabilisers = (conjugated({(0, 1 << wire): 1.0}, steps) for wire in range(instance.qubits))
    return all(
        _annihilates_zeros(
            conjugated(combination((c, relate(word)) for word, c in stabiliser.items()), undone)
        )
        for stabiliser in stabilisers
        for relate in relations
    )


def _annihilates_zeros(operator: PauliSentence) -> bool:
    return all(abs(amplitude) < TOLERANCE for amplitude in on_zeros(operator).values())


def _dense_states(instance: LabelledInstance, symmetries: Sequence[str]) -> Iterator[Array]:
    """Real vectors that are an eigenvector of every generator, with a first amplitude of 1."""
    scope, size = instance.scope, 2**instance.qubits
    identity = np.eye(size).reshape((2,) * instance.qubits + (size,))
    spaces = [np.eye(size, dtype=complex)]
    for element in fixed_generators(scope, symmetries):
        steps = [step for move in element.moves for step in qubit_steps(move, scope)]
        unitary = apply_steps(identity, steps).reshape(size, size)
        spaces = [inner for space in spaces for inner in _eigenspaces(unitary, space)]
    for space in spaces:
        lead = np.argmax(np.linalg.norm(space, axis=1) > TOLERANCE**0.5)
        state = space @ space[lead].conj()
        state /= state[lead]
        if np.abs(state.imag).max() < TOLERANCE:
            yield np.round(state.real, 13) + 0.0


def _eigenspaces(unitary: Array, space: Array) -> Iterator[Array]:
    """The parts of the span of orthonormal columns that the unitary only multiplies by a phase."""
    values = np.linalg.eigvals(space.conj().T @ unitary @ space)
    phases = {
        complex(np.round(v, 6)): v for v in sorted(values, key=lambda v: -v.real) if abs(v) > 1 - TOLERANCE
    }
    for phase in phases.values():
        _, sizes, directions = np.linalg.svd(unitary @ space - phase * space, full_matrices=False)
        if sizes[-1] < TOLERANCE:
            yield space @ directions[sizes < TOLERANCE].conj().T
