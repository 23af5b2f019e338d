"""Whether a declared action is a representation: invertible, inside the domains, and consistent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product
from math import prod

import numpy as np

from eqc.check.equivalence.matching import CircuitPair, simplify
from eqc.check.equivalence.remainders import decide_remainder
from eqc.check.equivalence.symmetry_unitary import symmetry_unitary
from eqc.circuit import statevector
from eqc.diagnostics import Diagnostic, EqcError, warning
from eqc.interpret.scope import Scope
from eqc.ir import claims
from eqc.ir.program import Input, Program
from eqc.limits import SIMULATION_BUDGET, TOLERANCE
from eqc.portable.arrays import Array
from eqc.samples.decode import decode
from eqc.samples.encode import SampleError, encode
from eqc.samples.trees import Nested
from eqc.symmetry import elements as el
from eqc.symmetry.actions import Action, RunawayFlowError, act
from eqc.symmetry.qubits import QubitStep, qubit_steps

_LONGEST_CYCLE, _LONGEST_COVER = 24, 12
"""How many powers of a generator are tried: until the inputs return, and then until the qubits do."""
_HALVINGS = 10
_JACOBIAN_ENTRIES = 200
_SIMULATED_QUBITS = 14


class InconsistentError(Exception):
    """The declared action is not a representation of a group."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic


def action_within_domains(element: el.GroupElement, program: Program, sample: Nested) -> Action | None:
    """The element's action on the sample. A flow's time is halved until the inputs stay in their domains.

    None if they never do.
    """
    flows = [move for move in element.moves if isinstance(move, el.Follow) and move.flow.inputs]
    maps = [move for move in element.moves if isinstance(move, el.Substitute) and move.generator.inputs]
    for _ in range(_HALVINGS):
        try:
            action = act(element, program, sample)
            if flows or maps:
                encode(program, decode(program, action.inputs))
            return action
        except (SampleError, RunawayFlowError) as error:
            if not flows:
                label = f"afterwards {getattr(error, 'cause', '')}"
                title = "this generator takes an input outside its declared domain"
                raise InconsistentError(Diagnostic(title, maps[0].generator.inputs[0].span, label)) from None
        moves = (replace(m, time=m.time / 2) if isinstance(m, el.Follow) else m for m in element.moves)
        element = el.GroupElement(tuple(moves), element.text.removesuffix(" (cut short)") + " (cut short)")
    return None


def action_warnings(symmetry: claims.Symmetry, program: Program, sample: Nested) -> Iterator[Diagnostic]:
    """Warnings about the declared action. Raises InconsistentError if it is no representation."""
    elements = el.generators(symmetry, sample)
    for move in (move for element in elements for move in element.moves):
        if isinstance(move, el.Invert) and move.gates:
            _check_inversion(move, program, sample)
        elif isinstance(move, el.Follow):
            _check_charge(move.flow, program)
    for element in elements:
        match element.moves:
            case [_, el.Substitute(generator)] if generator.inputs:
                if action_within_domains(element, program, sample):
                    _check_invertible(generator, element, program, sample)
                if generator.qubits:
                    yield from _check_order(generator, element, program, sample)


def _is_identity(steps: Sequence[QubitStep], qubits: int) -> bool | None:
    """Whether the steps are the identity up to a phase. None if that cannot be decided."""
    unitary = symmetry_unitary(steps, qubits)
    if qubits <= _SIMULATED_QUBITS and statevector.cost(unitary.gates, qubits) < SIMULATION_BUDGET / 3:
        start = statevector.generic_state(qubits)
        return statevector.distance(start, unitary.apply(start)) <= TOLERANCE
    if unitary.rewires:
        return None if unitary.entangling else False
    return decide_remainder(simplify(CircuitPair(unitary.gates), TOLERANCE), TOLERANCE).holds


def _check_inversion(invert: el.Invert, program: Program, sample: Nested) -> None:
    relations: dict[str, tuple[el.Move, ...]] = {"applied twice, it is not the identity": (invert, invert)}
    for name, axis in zip("xyz", np.eye(3), strict=True):
        there, back = el.Rotate(axis, invert.spin), el.Rotate(-axis, invert.spin)
        relations[f"it does not commute with rotations about {name}"] = invert, there, invert, back
    scopes = [Scope(program, {}, sample, circuit=name) for name in (*program.circuits, *program.called)]
    for (fault, moves), scope in product(relations.items(), scopes):
        steps = [step for move in moves for step in qubit_steps(move, scope)]
        if qubit_steps(invert, scope) and _is_identity(steps, scope.qubits) is False:
            title = "this does not represent the inversion of O(3)"
            raise InconsistentError(Diagnostic(title, invert.gates[0].span, fault))


def _check_charge(flow: claims.Flow, program: Program) -> None:
    moved = {mapped.name for mapped in flow.inputs}
    if flow.qubits and moved & program.dependencies(flow.qubits).names:
        raise EqcError("a flow's operator cannot depend on an input that the flow moves", flow.qubits.span)


def _flat(sample: Nested, names: Sequence[str]) -> Array:
    return np.concatenate([[], *(np.ravel(sample[name]) for name in names)])


def _close(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max(initial=0) <= TOLERANCE * np.abs(first).max(initial=0))


def _entry(declared: Input, position: int) -> Array:
    """A mask of one entry of the input."""
    return np.arange(prod(declared.shape)).reshape(declared.shape) == position


def _check_invertible(
    generator: claims.Generator, element: el.GroupElement, program: Program, sample: Nested
) -> None:
    """Refuse a map that is not injective: try a few likely collisions, and the rank of its Jacobian."""
    names = [mapped.name for mapped in generator.inputs]
    declared = [given for name in names if isinstance(given := program.inputs[name], Input)]
    substitution = el.GroupElement(element.moves[1:], "")

    def image(changes: Nested) -> Array:
        return _flat(act(substitution, program, {**sample, **changes}).inputs, names)

    once = act(substitution, program, sample).inputs
    reals = [given for given in declared if not given.values]
    others = [
        {name: once[name] for name in names},
        {r.name: -sample[r.name] for r in reals if r.bounds[0] < 0},
    ]
    for given in declared:
        values = given.values.elements[:_LONGEST_CYCLE] if given.values else ()
        others += [{given.name: np.where(_entry(given, 0), value, sample[given.name])} for value in values]
    here, there = _flat(sample, names), _flat(once, names)
    collides = any(
        _close(there, image(o)) and not _close(here, _flat({**sample, **o}, names)) for o in others
    )
    entries = ((r, k) for r in reals for k in range(sample[r.name].size))
    columns = [
        image({r.name: sample[r.name] + 1e-5 * _entry(r, k)}) - there
        for r, k in islice(entries, _JACOBIAN_ENTRIES if here.size < 50_000 else 0)
    ]
    if collides or (columns and np.linalg.matrix_rank(np.array(columns), rtol=1e-7) < len(columns)):
        title = "this generator cannot be undone, so it belongs to no group"
        raise InconsistentError(
            Diagnostic(title, generator.inputs[0].span, "it maps two samples to the same one")
        )


def _check_order(
    generator: claims.Generator, element: el.GroupElement, program: Program, sample: Nested
) -> Iterator[Diagnostic]:
    """When the powers of a generator bring the data back, they should bring the qubits back too."""
    names = [mapped.name for mapped in generator.inputs]
    start, qubits = _flat(sample, names), Scope(program, {}, sample).qubits
    powers = [act(element, program, sample)]
    on_sets = permutations = [np.array(moved.images, int) for moved in generator.sets]
    # The identity is the one permutation that is sorted.
    while any((np.diff(p) < 0).any() for p in on_sets) or not _close(start, _flat(powers[-1].inputs, names)):
        if len(powers) == _LONGEST_CYCLE:
            return
        powers.append(act(element, program, powers[-1].inputs))
        on_sets = [once[power] for once, power in zip(permutations, on_sets, strict=True)]
    if (order := len(powers)) == 1:
        return
    steps, span = [step for power in powers for step in power.qubits], generator.qubits[0].span
    # The qubits may carry a cover of the group, as spins do for the rotations.
    covers = (k for k in range(1, _LONGEST_COVER + 1) if _is_identity(steps * k, qubits) is not False)
    cover = next(covers, None)
    label = f"applied {order} times, the generator restores the inputs but not the qubits"
    if cover is None:
        title = "this action on the qubits does not represent the action on the inputs"
        raise InconsistentError(Diagnostic(title, span, label))
    if cover > 1:
        title = f"this generator has order {order * cover} on the qubits and {order} on the inputs"
        help = f"the claim is checked for the group of order {order * cover}; is that the one you mean?"
        yield warning(title, span, label, help)
