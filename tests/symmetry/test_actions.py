"""Group elements and their actions, against the laws that they must obey."""

from collections import Counter

import numpy as np
import pytest

import eqc
from eqc.portable.paulis import PAULI_MATRICES
from eqc.samples.draw import random_sample
from eqc.symmetry.actions import act, integrate
from eqc.symmetry.elements import generators, random_element
from eqc.symmetry.permutations import FAMILIES, Family
from eqc.symmetry.qubits import apply_steps


def load(text):
    return eqc.loads(f"eqc 1\n{text}\n", "spec.eqc")


def images(program, count):
    """Of one sample under random elements, alternating between the components of O(3)."""
    rng, (symmetry,) = np.random.default_rng(0), program.symmetries.values()
    sample = random_sample(program, rng)
    elements = (random_element(symmetry, program, sample, rng, k % 2 == 1) for k in range(count))
    return sample, [act(element, program, sample) for element in elements]


@pytest.mark.parametrize(
    ("sets", "axes", "group", "order"),
    [
        ("set a = 4", "a", "S(a)", 24),
        ("set a = 5", "a", "C(a)", 5),
        ("set a = 5", "a", "D(a)", 10),
        ("set a = grid(3, 3)", "a", "D4(a)", 8),
        ("set a = 4", "pairs(a)", "S(a)", 24),
        ("set a = 2; set b = 3", "b, a", "S(a) wr C(b)", 24),
        ("set a = 2; set b = 3", "a, b", "S(a) * S(b)", 12),
    ],
)
def test_the_generators_span_the_group_and_random_elements_are_uniform_in_it(sets, axes, group, order):
    program = load(f"{sets}\ninput x: real[{axes}]\nsymmetry g = {group}\noutput y = 0").program
    sample, actions = images(program, 40 * order)
    orbit, pending = set(), [sample]
    while pending:
        if (key := (here := pending.pop())["x"].tobytes()) not in orbit:
            orbit.add(key)
            pending += [act(g, program, here).inputs for g in generators(program.symmetries["g"], here)]
    counts = Counter(action.inputs["x"].tobytes() for action in actions)
    assert (len(orbit), set(counts)) == (order, orbit)
    assert 20 < min(counts.values()) <= max(counts.values()) < 65


def test_rotations_are_haar_random_on_both_components():
    program = load("input v: vector[3]\nsymmetry g = O(3)\noutput y = 0").program
    sample, actions = images(program, 2000)
    matrices = np.array([np.linalg.solve(sample["v"], action.inputs["v"]) for action in actions])
    assert np.allclose(np.linalg.det(matrices), np.resize([1, -1], 2000), atol=1e-12, rtol=0)
    # The trace is the character of an irreducible representation: mean 0, mean square 1.
    traces = np.trace(matrices[::2], axis1=1, axis2=2)
    assert (traces.mean(), (traces**2).mean()) == pytest.approx((0, 1), abs=0.15)


def test_a_spin_turns_with_the_vectors():
    program = load("input v: vector\nqubits q[1]\nsymmetry g = SO(3) as spin(q)\noutput y = 0").program
    sample, actions = images(program, 5)
    sigma = np.array([PAULI_MATRICES[letter] for letter in "XYZ"])
    for action in actions:
        u = apply_steps(np.eye(2), action.qubits)
        turned = u @ np.tensordot(sample["v"], sigma, 1) @ u.conj().T
        assert np.abs(turned - np.tensordot(action.inputs["v"], sigma, 1)).max() < 1e-14


def test_flows_are_followed_to_rounding_or_not_at_all():
    assert integrate(lambda y: y * (1 - y), np.array([0.2]), 3.0) == pytest.approx(
        1 / (1 + 4 / np.e**3), rel=1e-13
    )
    assert integrate(lambda y: y * y, np.array([1.0]), 2.0) is None
    assert integrate(lambda y: np.sqrt(y - 2), np.array([1.0]), 1.0) is None
    assert integrate(lambda y: 1e6 * np.array([-y[1], y[0]]), np.array([1.0, 0.0]), 1.0) is None


@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e20])
@pytest.mark.parametrize(("growth", "speed"), [(0, 1), (0, 20), (-10, 1), (10, 1)])
def test_a_spiral_is_as_accurate_at_any_scale(scale, growth, speed):
    matrix = np.array([[growth, -speed], [speed, growth]])
    x, y = integrate(lambda point: matrix @ point, np.array([scale, 0.0]), 2.0)
    assert abs((x + 1j * y) / (scale * np.exp(2 * (growth + 1j * speed))) - 1) < 1e-12


def test_a_new_permutation_group_needs_only_its_entry(monkeypatch):
    def reversal(size):
        return tuple(reversed(range(size)))

    family = Family(
        lambda n: [reversal(n)], lambda n, rng: np.arange(n)[:: rng.choice([1, -1])], transitive=False
    )
    monkeypatch.setitem(FAMILIES, "Mirror", family)
    head = "set a = 4\ninput x: real[a]\nsymmetry g = Mirror(a)\n"
    assert load(head + "output y = sum(x[i] for i in orbit(g, 1))").check().ok
    assert load(head + "output y = x[0] + x[1]").check().symmetries["g"].holds is False
