"""Label randomly distorted, randomly placed molecules with PySCF.

    python recipes/molecules.py MOLECULE COUNT SEED OUT.extxyz

The level is MP2/cc-pVDZ with all electrons. It has no integration grid, so the labels respect
rotations to the precision of the SCF. Units are eV, Å and e·Å.
"""

from collections.abc import Callable, Sequence
from typing import Any

import ase.io
import click
import numpy as np
from ase import Atoms, units
from ase.calculators.calculator import Calculator, all_changes
from ase.calculators.singlepoint import SinglePointCalculator
from pyscf import gto, mp, scf
from scipy.spatial.transform import Rotation
from tqdm import trange


class MP2(Calculator):
    """Energy, forces and dipole from PySCF. The dipole is that of the unrelaxed MP2 density."""

    implemented_properties = ("energy", "forces", "dipole")

    def calculate(
        self, atoms: Atoms, properties: Sequence[str] = (), system_changes: Any = all_changes
    ) -> None:
        super().calculate(atoms, properties, system_changes)
        molecule = pyscf_molecule(atoms)
        field = scf.RHF(molecule).run(conv_tol=1e-11)
        if not field.converged:
            raise RuntimeError(f"the SCF did not converge at {atoms.positions.tolist()}")
        mp2 = mp.MP2(field).run()
        dipole = scf.hf.dip_moment(molecule, mp2.make_rdm1(ao_repr=True), unit="AU", verbose=0)
        self.results = {
            "energy": mp2.e_tot * units.Hartree,
            "forces": -mp2.nuc_grad_method().kernel() * units.Hartree / units.Bohr,
            "dipole": dipole * units.Bohr,
        }


def pyscf_molecule(atoms: Atoms) -> gto.Mole:
    return gto.M(atom=list(zip(atoms.symbols, atoms.positions, strict=True)), basis="cc-pvdz", verbose=0)


def direction(polar: float, azimuth: float = 0.0) -> np.ndarray:
    """The unit vector `polar` degrees from x, rotated `azimuth` degrees about x out of the xy plane."""
    polar, azimuth = np.radians([polar, azimuth])
    return np.array([np.cos(polar), np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth)])


def lih(rng: np.random.Generator) -> Atoms:
    return Atoms("LiH", [np.zeros(3), rng.uniform(1.2, 2.6) * direction(0)])


def water(
    rng: np.random.Generator,
    bond: tuple[float, float] = (0.90, 1.05),
    angle: tuple[float, float] = (88.0, 118.0),
) -> Atoms:
    first, second = rng.uniform(*bond, size=2)
    return Atoms("OH2", [np.zeros(3), first * direction(0), second * direction(rng.uniform(*angle))])


def h2co(rng: np.random.Generator) -> Atoms:
    oxygen = rng.uniform(1.15, 1.29) * direction(0)
    sides = (0.0, 180.0 + rng.uniform(-25, 25))
    hydrogens = [rng.uniform(1.03, 1.20) * direction(rng.uniform(112, 132), side) for side in sides]
    return Atoms("COH2", [np.zeros(3), oxygen, *hydrogens])


def water_dimer(rng: np.random.Generator) -> Atoms:
    """Two waters about their hydrogen bond, which lies along x. Either may be listed first."""
    donor, acceptor = (water(rng, bond=(0.93, 1.01), angle=(96.0, 110.0)) for _ in range(2))
    # The acceptor's plane lies across the donor's, and its hydrogens lean away from the donor's free one.
    acceptor.rotate(-acceptor.get_angle(1, 0, 2) / 2, "z")
    acceptor.rotate(90, "x")
    acceptor.rotate(-65, "z")
    for molecule in (donor, acceptor):
        tilt = Rotation.from_rotvec(rng.uniform(-20, 20, size=3), degrees=True)
        molecule.positions = tilt.apply(molecule.positions)[[0, *rng.permutation([1, 2])]]
    acceptor.translate(rng.uniform(2.7, 3.3) * direction(0))
    return donor + acceptor if rng.random() < 0.5 else acceptor + donor


SHAPES: dict[str, Callable[[np.random.Generator], Atoms]] = {
    shape.__name__: shape for shape in (lih, water, h2co, water_dimer)
}
WITH_DIPOLE = {"h2co"}


def frame(molecule: str, rng: np.random.Generator) -> Atoms:
    atoms = SHAPES[molecule](rng)
    atoms.positions = Rotation.random(rng=rng).apply(atoms.positions) + rng.uniform(-1, 1, size=3)
    level = MP2()
    wanted = ["energy", "forces"] + ["dipole"] * (molecule in WITH_DIPOLE)
    atoms.calc = SinglePointCalculator(atoms, **{name: level.get_property(name, atoms) for name in wanted})
    return atoms


@click.command(help=__doc__)
@click.argument("molecule", type=click.Choice(list(SHAPES)))
@click.argument("count", type=click.IntRange(1))
@click.argument("seed", type=int)
@click.argument("out", type=click.Path(dir_okay=False))
def main(molecule: str, count: int, seed: int, out: str) -> None:
    rng = np.random.default_rng(seed)
    ase.io.write(out, [frame(molecule, rng) for _ in trange(count, disable=None)], format="extxyz")


if __name__ == "__main__":
    main()
