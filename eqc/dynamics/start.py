"""The structure that dynamics starts from."""

from pathlib import Path
from typing import Any

import numpy as np
from ase import Atoms
from ase.constraints import FixCartesian

from eqc.diagnostics import EqcError
from eqc.dynamics.force_field import ForceField
from eqc.ir.program import Program


def starting_structure(field: ForceField, file: str | Path | None = None, frame: int = -1) -> Atoms:
    """A frame of a file, read as `eqc predict` reads it, or else the training structure of lowest energy."""
    run = field.run
    if file is None:
        lowest = (run.info.get("coverage") or {}).get("lowest")
        if not lowest:
            raise EqcError("this run keeps no structure to start from", help="name a file that holds one")
        return _atoms(lowest["numbers"], np.multiply(lowest["positions"], field.length_unit))
    dataset = run.read(file)
    if not dataset.inputs.frames:
        raise EqcError(f"{file} holds no structures", help="give them as extxyz, or as arrays 'R' and 'Z'")
    if not -len(dataset) <= frame < len(dataset):
        raise EqcError(f"{file} has no frame {frame}", help=f"its frames are 0 to {len(dataset) - 1}")
    row, columns = int(dataset.rows[frame]), dataset.inputs.columns.records.columns
    found = dataset.inputs.frames.read(row)
    atoms = _atoms(found.numbers, found.positions * field.length_unit)
    inputs = [run.spec.data.columns.get(name) or name for name in _input_names(run.spec.program)]
    for name in {"masses", "momenta", "move_mask", *inputs} & columns.keys() - {"positions", "numbers"}:
        if columns[name][row] is not None:
            _carry(atoms, name, columns[name][row])
    if atoms.has("masses") and not (atoms.get_masses() > 0).all():
        raise EqcError(f"{dataset.place(frame)}: the masses must be above 0")
    return atoms


def _atoms(numbers: Any, positions: Any) -> Atoms:
    if not np.all(numbers):
        raise EqcError("dynamics needs masses, and the elements are not known", help="start from extxyz")
    return Atoms(numbers=numbers, positions=positions)


def _input_names(program: Program) -> list[str]:
    return [*program.inputs, *(feature.name for graph in program.graphs.values() for feature in graph.nodes)]


def _carry(atoms: Atoms, name: str, value: Any) -> None:
    """Velocities, isotopes, fixed atoms and the model's other inputs stay with the structure."""
    if name == "move_mask":
        moves = np.isin(np.char.lower(np.asarray(value, str)), ("t", "true")).reshape(len(atoms), -1)
        held = ~np.broadcast_to(moves, (len(atoms), 3))
        atoms.set_constraint([FixCartesian(atom, axes) for atom, axes in enumerate(held) if axes.any()])
    elif np.shape(value)[:1] == (len(atoms),):
        atoms.set_array(name, np.asarray(value))
    else:
        atoms.info[name] = value
