"""Near pairs, against ASE's neighbour list."""

import numpy as np
import pytest
from ase import Atoms
from ase.neighborlist import neighbor_list

from eqc.chem.geometry import neighbour_pairs


@pytest.mark.parametrize(("count", "cutoff"), [(1, 1.0), (2, 0.01), (9, 1.5), (80, 0.9)])
def test_the_pairs_are_ases(count, cutoff):
    positions = np.random.default_rng(count).normal(size=(count, 3))
    expected = sorted(map(list, zip(*neighbor_list("ij", Atoms(positions=positions), cutoff), strict=True)))
    assert neighbour_pairs(positions, cutoff, directed=True).tolist() == expected
    assert neighbour_pairs(positions, cutoff).tolist() == [[a, b] for a, b in expected if a < b]


def test_a_pair_right_at_the_cutoff_is_joined():
    for pair in np.random.default_rng(0).normal(size=(50, 2, 3)):
        [distance] = np.linalg.norm(pair[:1] - pair[1:], axis=-1)
        assert len(neighbour_pairs(pair, distance)) == 1
        assert len(neighbour_pairs(pair, np.nextafter(distance, 0))) == 0
