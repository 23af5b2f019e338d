"""The `data` section of a spec."""

from typing import Literal

from pydantic import Field

from eqc.frontend.section import Section

SHIPPED = "eqc:"
"""Starts the name of a data file that is installed with eqc."""
SHIPPED_UNITS = {"energy": "eV", "length": "angstrom", "dipole": "e*angstrom", "gap": "hartree"}


class DataSection(Section):
    """Where the samples are, and whatever their file leaves unsaid."""

    file: str | None = Field(
        default=None, description="A path relative to this spec, or eqc:NAME for a file shipped with eqc"
    )
    columns: dict[str, str | Literal[False]] = Field(
        default={},
        description="The file's name for an input, an output, `forces` or `split`; false ignores it",
    )
    loose_columns: bool = Field(
        default=False,
        description="Match columns as runs of format 1 did, past any brackets and words such as `homo`",
    )
    units: dict[str, str] = Field(
        default={}, description="The unit of `length`, of `forces` and of each output"
    )
    classes: dict[str, list[str | int]] = Field(
        default={}, description="Columns that hold a class, each with its classes in order"
    )
    elements: dict[str, str | list[str]] = Field(
        default={}, description="The element of the atoms in a position input, or of each of them"
    )
    attached: dict[str, str] = Field(
        default={}, description="For a position input, the one that its atoms are nearest to"
    )
    atom_order: Literal["geometry", "file"] = Field(
        default="geometry",
        description="`file` keeps atoms as they are listed, where geometry or map numbers would order them",
    )
    ignore_cell: bool = Field(default=False, description="Take a periodic cell for a box round one molecule")
    forces: str | None = Field(
        default=None, description="The output whose negative gradient the file's forces are"
    )
    force_scale: float = Field(
        default=1,
        allow_inf_nan=False,
        description="Multiplies the file's forces as they are read; -1 if they are gradients",
    )
    cutoff: float | None = Field(
        default=None,
        gt=0,
        description="Join atoms of a structure that are this close; by default all are joined",
    )
    explicit_hydrogens: bool = Field(
        default=False, description="Make a node of each hydrogen in a molecule too"
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark, for a table whose numbers leave it open"
    )
