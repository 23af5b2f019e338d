"""The trained range, and its keys in runs of format 1."""

import numpy as np
import pytest
from ase.build import molecule

from eqc.chem.trained_range import TrainedRange, ranges_of
from eqc.train.migration import migrated_info


def test_a_stretched_bond_is_named_in_angstroms():
    water = molecule("H2O")
    in_nanometres = ranges_of([(water.numbers, water.positions * scale) for scale in (0.09, 0.11)])
    assert in_nanometres["angle O"] == pytest.approx([water.get_angle(1, 0, 2)] * 2)
    trained = TrainedRange(in_nanometres, length=10, elements=True)
    assert trained.excursion(water.numbers, water.positions) is None
    lithium = trained.excursion(np.array([3, 1]), water.positions[:2])
    assert str(lithium) == "no training structure had a distance from Li to its nearest H"
    water.set_distance(0, 1, 1.5, fix=0)
    assert "is 1.500 Å, but training covered 0.872 Å to 1.065 Å" in str(
        TrainedRange(in_nanometres | {"angle H": [0, 180]}, 10, True).excursion(
            water.numbers, water.positions
        )
    )


def test_every_key_of_format_1_is_migrated():
    methane = molecule("CH4")
    stored = [f"the distance from C to its {rank}nearest H" for rank in ("", "second ", "third ", "fourth ")]
    stored += [f"the distance from H to its {rank}nearest H" for rank in ("", "second ", "third ")]
    stored += ["the distance from H to its nearest C"]
    for element in "CH":
        stored += [f"the angle at {element} between its two nearest atoms"]
        stored += [f"the angle at {element} out of its neighbours' plane"]
    info = migrated_info({"format": 1, "coverage": {"ranges": {key: [0, 1] for key in stored}}})
    assert info["coverage"]["ranges"].keys() == ranges_of([(methane.numbers, methane.positions)]).keys()
