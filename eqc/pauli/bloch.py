"""One qubit as a Bloch vector r, whose density matrix is (1 + r·σ) / 2."""

import numpy as np

from eqc.portable.arrays import Array
from eqc.portable.paulis import PAULI_MATRICES

SIGMA = np.array([PAULI_MATRICES[letter] for letter in "XYZ"])


def bloch_rotation(matrix: Array) -> Array:
    """The rotation that a one-qubit unitary applies to r: R[a, b] = tr(σa U σb U†) / 2.

    >>> bloch_rotation(PAULI_MATRICES["Z"]).diagonal().tolist()
    [-1.0, -1.0, 1.0]
    """
    return np.einsum("aij,bji->ab", SIGMA, matrix @ SIGMA @ matrix.conj().T).real / 2


def spinors(blochs: Array) -> Array:
    """The pure state that points along each vector. The components are on the last axis.

    >>> abs(spinors(np.array([0, 0, -0.5]))).tolist()
    [0.0, 1.0]
    """
    return np.linalg.eigh(np.tensordot(blochs, SIGMA, 1))[1][..., 1]
