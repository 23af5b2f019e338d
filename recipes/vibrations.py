"""Compare a run's optimised geometry and harmonic frequencies with PySCF's, at the level of molecules.py.

    python recipes/vibrations.py RUN

Both start from the training structure of lowest energy. The run's frequencies come from ASE, and the
reference's from PySCF's own analysis of a Hessian by central differences of its analytic gradients.
"""

from itertools import combinations, permutations
from tempfile import TemporaryDirectory

import click
import numpy as np
from ase import Atoms, units
from ase.data import covalent_radii
from ase.vibrations import Vibrations
from molecules import MP2, pyscf_molecule
from pyscf.hessian.thermo import harmonic_analysis

import eqc
from eqc.dynamics.integration import relax, starting_structure

DISPLACEMENT = 0.005


def vibrations(atoms: Atoms):
    with TemporaryDirectory() as folder:
        displaced = Vibrations(atoms, name=folder, delta=DISPLACEMENT)
        displaced.run()
        return displaced.get_vibrations()


def pyscf_frequencies(atoms: Atoms) -> np.ndarray:
    hessian = vibrations(atoms).get_hessian().transpose(0, 2, 1, 3) * units.Bohr**2 / units.Hartree
    found = harmonic_analysis(pyscf_molecule(atoms), hessian, mass=atoms.get_masses(), imaginary_freq=False)
    return found["freq_wavenumber"]


def geometry(atoms: Atoms) -> dict[str, float]:
    """Bond lengths, and the angles between bonds."""
    radii, names = covalent_radii[atoms.numbers], [f"{name}{k}" for k, name in enumerate(atoms.symbols)]
    bonded = atoms.get_all_distances() < 1.3 * (radii + radii[:, None])
    pairs = [(a, b) for a, b in combinations(range(len(atoms)), 2) if bonded[a, b]]
    bends = [(a, b, c) for a, b, c in permutations(range(len(atoms)), 3) if a < c and bonded[b, [a, c]].all()]
    found = {f"{names[a]}-{names[b]}, Å": atoms.get_distance(a, b) for a, b in pairs}
    return found | {f"{'-'.join(names[k] for k in bend)}, °": atoms.get_angle(*bend) for bend in bends}


@click.command(help=__doc__)
@click.argument("folder", metavar="RUN")
def main(folder: str) -> None:
    calculator = eqc.load_run(folder).calculator()
    ours = starting_structure(calculator)
    theirs = ours.copy()
    ours.calc, theirs.calc = calculator, MP2()
    columns = []
    for atoms in (ours, theirs):
        relax(atoms)
        columns.append({"energy, eV": atoms.get_potential_energy()} | geometry(atoms))
    reference = pyscf_frequencies(theirs)
    # ASE keeps the translations and rotations, which come first.
    learned = vibrations(ours).get_frequencies().real[-len(reference) :]
    for column, frequencies in zip(columns, (learned, reference), strict=True):
        column |= {f"mode {k}, cm⁻¹": value for k, value in enumerate(frequencies, 1)}
    click.echo(f"| | {calculator.run.model.name} | PySCF | Difference |\n|---|---|---|---|")
    for name, value in columns[0].items():
        click.echo(f"| {name} | {value:.5f} | {columns[1][name]:.5f} | {value - columns[1][name]:.2g} |")


if __name__ == "__main__":
    main()
