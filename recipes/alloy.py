"""Label strained, rattled cells of a random copper-silver-gold alloy with ASE's EMT potential.

    python recipes/alloy.py COUNT SEED OUT.extxyz

Each frame has an energy, forces and a stress, in eV and Å.
"""

import ase.io
import click
import numpy as np
from ase import Atoms
from ase.build import bulk
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator

LATTICE_CONSTANTS = {"Cu": 3.59, "Ag": 4.06, "Au": 4.06}
"""Of EMT's own face-centred cubic crystals."""
REPEATS = [(1, 1, 1), (2, 1, 1), (2, 2, 1)]
STRAIN, RATTLE = 0.04, (0.02, 0.16)


def frame(rng: np.random.Generator) -> Atoms:
    atoms = bulk("Cu", a=1.0, cubic=True).repeat(REPEATS[rng.integers(len(REPEATS))])
    shares = rng.dirichlet(np.ones(len(LATTICE_CONSTANTS)))
    atoms.symbols = rng.choice(list(LATTICE_CONSTANTS), len(atoms), p=shares).tolist()
    size = np.mean([LATTICE_CONSTANTS[symbol] for symbol in atoms.symbols])  # Vegard's law
    strain = rng.uniform(-STRAIN, STRAIN, (3, 3))
    atoms.set_cell(np.round(size * atoms.cell @ (np.eye(3) + (strain + strain.T) / 2), 6), scale_atoms=True)
    atoms.positions = np.round(atoms.positions + rng.normal(0, rng.uniform(*RATTLE), (len(atoms), 3)), 6)
    labels = {name: EMT().get_property(name, atoms) for name in ("energy", "forces", "stress")}
    atoms.calc = SinglePointCalculator(atoms, **labels)
    return atoms


@click.command(help=__doc__)
@click.argument("count", type=click.IntRange(1))
@click.argument("seed", type=click.IntRange(0))
@click.argument("output", type=click.Path(dir_okay=False))
def main(count: int, seed: int, output: str) -> None:
    rng = np.random.default_rng(seed)
    ase.io.write(output, [frame(rng) for _ in range(count)], format="extxyz")


if __name__ == "__main__":
    main()
