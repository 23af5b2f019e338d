"""No atom changes its role with the order in which a file lists it."""

from itertools import permutations

import numpy as np
import pytest
from ase import Atoms
from ase.build import molecule
from ase.data.s22 import create_s22_system
from scipy.spatial.transform import Rotation

from eqc.chem.layout import AtomLayout
from eqc.data.load import load_dataset

ROLES = """
sets: {Hm: 3, Hc: 2}
inputs: {carbon_a: position, carbon_b: position, oxygen: position,
         methyl: "position[Hm]", methylene: "position[Hc]", hydroxyl: position}
outputs: {energy: norm(carbon_a - oxygen)}
data:
  elements: {methyl: H, methylene: H, hydroxyl: H}
  attached: {%s}
"""
ATTACHMENTS = [
    "carbon_a: oxygen, hydroxyl: oxygen, methyl: carbon_b, methylene: carbon_a",
    "carbon_a: carbon_b, oxygen: carbon_a, hydroxyl: oxygen, methyl: carbon_b, methylene: carbon_a",
    "oxygen: hydroxyl, carbon_a: oxygen, carbon_b: carbon_a, methyl: carbon_b, methylene: carbon_a",
    "hydroxyl: oxygen, methyl: carbon_b, methylene: carbon_a",
]
DIMER = """
sets: {molecule: 2, H: 2}
inputs: {oxygen: "position[molecule]", hydrogen: "position[molecule, H]"}
outputs: {energy: "norm(oxygen[0] - oxygen[1])"}
"""
LISTED = "inputs: {r: 'position[%d]'}\noutputs: {y: 'norm(r[0])'}\ndata: {elements: {r: %s}}"
RING = """
sets: {ring: 6}
inputs: {carbon: "position[ring]", hydrogen: "position[ring]"}
outputs: {y: "sum(norm(carbon[k]) for k in ring)"}
symmetry: {turn: D(ring)}
"""
# Every hydrogen is as far from one oxygen as from the other.
BRIDGED = Atoms("O2H4", [(0, 0, 1), (0, 0, -1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0)])
ETHANOL = molecule("CH3CH2OH")

CASES = {
    **{f"attached {k}": (ROLES % attached, ETHANOL) for k, attached in enumerate(ATTACHMENTS)},
    "nothing attached": (ROLES % "", ETHANOL),
    "either end": (ROLES % "carbon_a: carbon_b", ETHANOL),
    "listed": (LISTED % (9, "[C, C, O, H, H, H, H, H, H]"), ETHANOL),
    "any": (LISTED % (9, "any"), ETHANOL),
    "one carbon and the rest": (LISTED % (9, "[C" + ", any" * 8 + "]"), ETHANOL),
    "methane": (LISTED % (5, "[C, H, H, H, H]"), molecule("CH4")),
    "ammonia": (LISTED % (4, "[N, H, H, H]"), molecule("NH3")),
    "benzene": (RING, molecule("C6H6")),
    "dimer": (DIMER, create_s22_system("Water_dimer")),
    "dimer, exchanged only together": (
        DIMER + "symmetry: {s: S(H)}",
        create_s22_system("Water_dimer"),
    ),
    "tied attachments": (DIMER, BRIDGED),
}


def shuffled(atoms, count=12):
    rng = np.random.default_rng(0)
    return [atoms[rng.permutation(len(atoms))] for _ in range(count)]


def slots(model, frames):
    batch = load_dataset(model, frames, labels=False).batch
    return np.concatenate([batch[name].reshape(len(frames), -1, 3) for name in model.program.inputs], axis=1)


def distances(positions):
    return np.linalg.norm(positions[..., None, :] - positions[..., None, :, :], axis=-1)


@pytest.mark.parametrize("rattle", [0, 0.05])
@pytest.mark.parametrize("case", CASES)
def test_every_order_gives_the_same_inputs(spec, case, rattle):
    text, atoms = CASES[case]
    (atoms := atoms.copy()).rattle(rattle)
    found = slots(spec(text), shuffled(atoms))
    assert (found == found[0]).all()
    assert sorted(found[0].tolist()) == sorted(atoms.positions.tolist())


@pytest.mark.parametrize("case", ["listed", "attached 0", "methane", "ammonia", "dimer"])
def test_turning_a_symmetric_molecule_changes_no_role(spec, case):
    """Mirror images must not trade places either, for a model may tell left from right."""
    text, atoms = CASES[case]
    frames = shuffled(atoms)
    for frame, turn in zip(frames, Rotation.random(len(frames), random_state=0), strict=True):
        frame.positions = turn.apply(frame.positions) + 3
    found = slots(spec(text), frames)
    found -= found.mean(axis=1, keepdims=True)
    assert max(Rotation.align_vectors(found[0], other)[1] for other in found) < 1e-4


@pytest.mark.parametrize("attached", ATTACHMENTS)
def test_the_roles_are_the_chemical_ones(spec, attached):
    batch = load_dataset(spec(ROLES % attached), shuffled(ETHANOL, 3), labels=False).batch
    for name, atoms in {"carbon_b": 0, "carbon_a": 1, "oxygen": 2, "hydroxyl": 3}.items():
        assert (batch[name] == ETHANOL.positions[atoms]).all()
    assert np.linalg.norm(batch["methyl"] - batch["carbon_b"][:, None], axis=-1).max() < 1.15


def test_random_attachments_are_as_short_as_any_order_makes_them(spec):
    rng, names = np.random.default_rng(1), [f"a{k}" for k in range(6)]
    every = np.array(list(permutations(range(6))))
    for _ in range(25):
        numbers = rng.choice([1, 6], 6)
        anchors = {k: int(rng.integers(k)) for k in range(1, 6) if rng.random() < 0.7}
        model = spec(
            f"inputs: {dict.fromkeys(names, 'position')}\noutputs: {{y: norm(a0)}}\ndata:\n"
            f"  elements: {dict(zip(names, Atoms(numbers).symbols, strict=True))}\n"
            f"  attached: { {names[k]: names[anchor] for k, anchor in anchors.items()} }"
        )
        # Points of a grid, so that many distances tie.
        atoms = Atoms(numbers, np.argwhere(np.ones((3, 3, 2)))[rng.permutation(18)[:6]])
        found = slots(model, shuffled(atoms, 4))
        assert (found == found[0]).all()
        candidates = atoms.positions[every[(numbers[every] == numbers).all(axis=1)]]
        chosen, others = (distances(r)[:, list(anchors), list(anchors.values())] for r in (found, candidates))
        assert chosen[0].sum() == pytest.approx(others.sum(axis=1).min(), abs=1e-5)


def test_a_tie_is_broken_alike_under_a_claim_too(spec):
    found = slots(spec(DIMER + "symmetry: {s: S(H) wr S(molecule)}"), shuffled(BRIDGED))
    molecules = {
        frozenset((tuple(r[m]), tuple(r[2 + 2 * m + h])) for m in (0, 1) for h in (0, 1)) for r in found
    }
    assert len(molecules) == 1


def test_a_claimed_ring_is_in_order(spec):
    (benzene := molecule("C6H6")).rattle(0.05)
    carbon, hydrogen = np.split(slots(spec(RING), shuffled(benzene, 1))[0], 2)
    assert np.linalg.norm(carbon - np.roll(carbon, 1, axis=0), axis=1).max() < 1.7
    assert np.linalg.norm(carbon - hydrogen, axis=1).max() < 1.4


def test_rows_of_one_element_are_molecules(spec):
    model = spec("sets: {m: 16, H: 2}\ninputs: {r: 'position[m, H]'}\noutputs: {y: 'norm(r[0, 0])'}")
    atoms = Atoms("H32", [(2.0 * m, 0.74 * h, 0.1 * m * m) for m in range(16) for h in range(2)])
    rows = load_dataset(model, shuffled(atoms), labels=False).batch["r"]
    np.testing.assert_allclose(np.linalg.norm(rows[:, :, 0] - rows[:, :, 1], axis=-1), 0.74)


def test_only_groups_that_no_claim_covers_are_reported(spec):
    assert AtomLayout(spec(DIMER)).interchangeable() == [("hydrogen",), ("oxygen",)]
    assert AtomLayout(spec(DIMER + "symmetry: {s: S(H) * S(molecule)}")).interchangeable() == [("hydrogen",)]
    assert AtomLayout(spec(DIMER + "symmetry: {s: S(H) wr S(molecule)}")).interchangeable() == []
    assert AtomLayout(spec(DIMER + "data: {atom_order: file}")).interchangeable() == []


def test_the_files_order_can_be_asked_for(spec):
    swapped = ETHANOL[[1, 0, 2, 8, 7, 6, 5, 4, 3]]
    found = slots(spec(ROLES % ATTACHMENTS[0] + "  atom_order: file"), [swapped])[0]
    # The free anchor, carbon_b, is the file's second carbon, and the hydrogens are still the nearest.
    np.testing.assert_array_equal(found, ETHANOL.positions[[1, 0, 2, 8, 7, 6, 5, 4, 3]])
    found = slots(spec(ROLES % ATTACHMENTS[0] + "  atom_order: file"), [ETHANOL])[0]
    np.testing.assert_array_equal(found[:2], ETHANOL.positions[:2])


def test_atoms_without_elements_take_the_same_roles(spec):
    model = spec(LISTED.replace("{r:", "{atoms:").replace("r[0]", "atoms[0]") % (3, "[O, H, H]"))
    (water := molecule("H2O")).rattle(0.05)
    listed = {"positions": np.array([water.positions, water.positions[[0, 2, 1]]])}
    assert (load_dataset(model, listed, labels=False).batch["atoms"] == slots(model, [water])).all()


def test_what_cannot_be_ordered_is_refused(spec, refusal):
    assert "in a circle" in refusal(spec(ROLES % "carbon_a: carbon_b, carbon_b: carbon_a"), [ETHANOL])
    assert "in a circle" in refusal(spec(ROLES % "carbon_a: carbon_a"), [ETHANOL])
    pairs = (
        "sets: {H: 2}\ninputs: {oxygen: position, r: 'position[H]', j: 'real[H, H]'}\noutputs: {y: sum(j)}"
    )
    (water := molecule("H2O")).info["j"] = np.eye(2)
    assert "set data.atom_order: file" in refusal(spec(pairs), [water])
    assert len(load_dataset(spec(pairs + "\ndata: {atom_order: file}"), [water])) == 1
