"""Gate-by-gate simulation of many samples at once. Every array has one row for each sample."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import expm_multiply

from eqc.circuit import reference
from eqc.interpret import unfold
from eqc.interpret.operators import LETTERS
from eqc.interpret.tensor import Tensor, joint_axes, sizes
from eqc.ir import statements as st


@dataclass(frozen=True)
class PauliSum:
    """Σ_t weights[t] X^x[t] Z^z[t], where bit w of x and z stands for wire w."""

    weights: np.ndarray
    x: np.ndarray
    z: np.ndarray

    @classmethod
    def of(cls, coefficients, wires, letters):
        weights, (x, z) = coefficients.astype(complex), np.zeros((2, *coefficients.shape), int)
        for wire, letter in zip(np.moveaxis(wires, -1, 0), np.moveaxis(letters, -1, 0), strict=True):
            flips, signs = ((letter == 1) | (letter == 2)) << wire, (letter >= 2) << wire
            weights = weights * np.where(letter == 2, 1j, 1) * np.where(z & flips, -1, 1)
            x, z = x ^ flips, z ^ signs
        return cls(weights, x, z)

    def terms(self):
        return [term for term in zip(self.weights.T, self.x.T, self.z.T, strict=True) if term[0].any()]


@dataclass(frozen=True)
class Operation:
    """A matrix on wires in the rows that are active, or exp(-i hamiltonian)."""

    matrix: np.ndarray = None
    wires: np.ndarray = None
    active: np.ndarray = None
    hamiltonian: PauliSum = None
    around: tuple = ()
    """The calls, conditions and `breaks` that it stands in."""

    def inverse(self):
        if self.hamiltonian:
            return replace(self, hamiltonian=replace(self.hamiltonian, weights=-self.hamiltonian.weights))
        return replace(self, matrix=self.matrix.conj().swapaxes(1, 2))

    @property
    def encoding(self):
        calls = (s.block for s in self.around if isinstance(s, st.CallBlock))
        return next((block.name for block in calls if block.is_encoding), None)

    def breaks(self, symmetry):
        return any(isinstance(s, st.Breaks) and symmetry in s.symmetries for s in self.around)


def operations(body, scope):
    return list(_unrolled(unfold.unfold(body, scope), {scope.sample: np.arange(scope.sample.size)}, ()))


def _unrolled(steps, point, around):
    """`point` gives each row's position along the sample's axis and each loop's."""
    rows = len(next(iter(point.values())))

    def at(tensor):
        return np.broadcast_to(tensor.data[tuple(point[axis] for axis in tensor.axes)], (rows, *tensor.shape))

    for step in steps:
        if isinstance(step, unfold.LoopStep):
            keys = [at(key.pack([step.axis])) for key in reversed(step.keys)]
            for positions in np.lexsort(keys or [np.zeros((rows, step.axis.size))]).T:
                yield from _unrolled(step.body, {**point, step.axis: positions}, around)
        elif isinstance(step, unfold.GroupStep):
            yield from _unrolled(step.body, point, (*around, step.statement))
        elif isinstance(step, unfold.EduStep):
            basis = list(_unrolled(step.basis, point, around))
            yield from [*basis, *_unrolled(step.diagonal, point, around)]
            yield from (operation.inverse() for operation in reversed(basis))
        elif (active := at(step.active) if step.active else np.ones(rows, bool)).any():
            yield replace(_operation(step, at, active), around=around)


def _operation(step, at, active):
    if isinstance(step, unfold.EvolveStep):
        weights = np.where(active[:, None], at(step.operator.coefficients), 0)
        return Operation(hamiltonian=PauliSum.of(weights, at(step.operator.wires), at(step.operator.letters)))
    if isinstance(step, unfold.PrepareStep):
        amplitudes = at(step.amplitudes)
        matrix = amplitudes[:, :, None] * (np.arange(amplitudes.shape[1]) == 0)
    else:
        matrix = step.gate.matrix(at(step.angles))
    return Operation(np.broadcast_to(matrix, (len(active), *matrix.shape[-2:])), at(step.wires), active)


def _parity(masks):
    return reduce(lambda bits, shift: bits ^ (bits >> shift), (16, 8, 4, 2, 1), masks) & 1


def _distance(a, b):
    """Between unit vectors, up to a phase."""
    overlap = np.sum(a.conj() * b, axis=-1, keepdims=True)
    return np.linalg.norm(a * np.exp(1j * np.angle(overlap)) - b, axis=-1)


def _normalised(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _gaussian(rng, shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


_EIGENSTATES = _normalised(np.array([[[1, 0], [0, 1]], [[1, 1], [1, -1]], [[1, 1j], [1, -1j]]]))


@dataclass(frozen=True)
class Simulator:
    qubits: int

    def run(self, states, circuit):
        return reduce(self.apply, circuit, states)

    def zeros(self, rows):
        return self.product(np.broadcast_to(_EIGENSTATES[0, 0], (rows, self.qubits, 2)))

    def polarised(self, rows, rng):
        """Every wire near an eigenstate of one Pauli, so that a product over all wires is not small."""
        axes = rng.integers(3, size=(rows, 1))
        signs = rng.random((rows, self.qubits)) < rng.choice([0, 0.5, 1], (rows, 1))
        tilts = _gaussian(rng, (rows, self.qubits, 2)) * 0.3 / np.sqrt(self.qubits or 1)
        return self.product(_normalised(_EIGENSTATES[axes, signs.astype(int)] + tilts))

    def measurement(self, states, sample):
        def answer(request):
            operator = request.operator.masked(request.mask)
            tensors = [
                operator.coefficients,
                operator.wires,
                operator.letters,
                *filter(None, [request.outcome]),
            ]
            axes = joint_axes(Tensor(np.zeros(sample.size), (sample,)), *tensors)
            arrays = [np.moveaxis(tensor.spread(axes), axes.index(sample), 0) for tensor in tensors]
            loops = tuple(axis for axis in axes if axis is not sample)
            values = np.zeros(sizes((sample, *loops)))
            for point in np.ndindex(sizes(loops)):
                here = [array[:, *point] for array in arrays]
                measure = self.probability if request.outcome else self.expectation
                values[:, *point] = measure(states, PauliSum.of(*here[:3]), *here[3:])
            return Tensor(np.moveaxis(values, 0, axes.index(sample)), axes)

        return answer


class StateVectors(Simulator):
    """A state is a row of amplitudes, with wire 0 as the *least* significant bit of their index."""

    def product(self, wires):
        states = np.ones((len(wires), 1), complex)
        for wire in range(self.qubits):
            states = (wires[:, wire, :, None] * states[:, None]).reshape(len(wires), -1)
        return states

    def generic(self, rows, rng):
        return _normalised(_gaussian(rng, (rows, 2**self.qubits)))

    def permuted(self, states, source):
        order = [0, *(self.qubits - wire for wire in reversed(source))]
        return states.reshape(-1, *(2,) * self.qubits).transpose(order).reshape(states.shape)

    def distance(self, a, b):
        return _distance(a, b)

    def apply(self, states, operation):
        if operation.hamiltonian:
            return self._evolved(states, operation.hamiltonian)
        result = states.reshape(-1, *(2,) * self.qubits).copy()
        labels = operation.wires @ self.qubits ** np.arange(operation.wires.shape[1])
        for label in np.unique(labels[operation.active]):
            (rows,) = np.nonzero(operation.active & (labels == label))
            first = [0, *(self.qubits - operation.wires[rows[0]])]
            view = result.transpose(first + [axis for axis in range(result.ndim) if axis not in first])
            matrices = operation.matrix[rows]
            view[rows] = (matrices @ view[rows].reshape(*matrices.shape[:2], -1)).reshape(-1, *view.shape[1:])
        return result.reshape(states.shape)

    def _entries(self, x, z):
        """The one entry in each row of the matrix X^x Z^z: its column and its sign."""
        if (x == x[0]).all() and (z == z[0]).all():
            x, z = x[:1], z[:1]
        columns = np.arange(2**self.qubits) ^ x[:, None]
        return columns, 1 - 2 * _parity(columns & z[:, None])

    def _pauli(self, states, x, z):
        columns, signs = self._entries(x, z)
        return signs * (
            states[:, columns[0]] if len(columns) == 1 else np.take_along_axis(states, columns, 1)
        )

    def _evolved(self, states, hamiltonian):
        x, z = hamiltonian.x, hamiltonian.z
        if not _parity((x[:, :, None] & z[:, None]) ^ (z[:, :, None] & x[:, None])).any():
            for weight, x, z in hamiltonian.terms():
                # X^x Z^z times this phase is Hermitian.
                phase = np.where(_parity(x & z), 1j, 1)[:, None]
                angle = (weight[:, None] / phase).real
                states = np.cos(angle) * states - 1j * phase * np.sin(angle) * self._pauli(states, x, z)
            return states
        rows, matrix = np.arange(states.size), sparse.csr_array((states.size,) * 2, dtype=complex)
        for weight, x, z in hamiltonian.terms():
            columns, signs = self._entries(x, z)
            columns = columns + rows[:: states.shape[1], None]
            entries = (weight[:, None] * signs).ravel(), columns.ravel(), np.arange(states.size + 1)
            matrix += sparse.csr_array(entries, matrix.shape)
        if not np.isfinite(matrix.data).all():
            return states * np.nan
        return expm_multiply(-1j * matrix, states.ravel()).reshape(states.shape)

    def expectation(self, states, operator):
        bras = states.conj()
        return sum((w * np.sum(bras * self._pauli(states, x, z), 1)).real for w, x, z in operator.terms())

    def probability(self, states, operator, outcomes):
        def term(weight, x, z):
            letters = {w: LETTERS[(x >> w & 1) ^ 3 * (z >> w & 1)] for w in range(self.qubits)}
            string = tuple((wire, letter) for wire, letter in letters.items() if letter != "I")
            return weight * (-1j) ** int(x & z).bit_count(), string

        rows = zip(states, operator.weights, operator.x, operator.z, outcomes, strict=True)
        return [
            reference.probability(state.reshape((2,) * self.qubits).T, list(map(term, *terms)), outcome)
            for state, *terms, outcome in rows
        ]


class ProductStates(Simulator):
    """For circuits of any width whose gates each act on one wire. A state is two amplitudes for each wire."""

    def product(self, wires):
        return wires

    def generic(self, rows, rng):
        return _normalised(_gaussian(rng, (rows, self.qubits, 2)))

    def permuted(self, states, source):
        return states[:, source]

    def distance(self, a, b):
        return np.linalg.norm(_distance(a, b), axis=-1)

    def apply(self, states, operation):
        (rows,), result = np.nonzero(operation.active), states.copy()
        (wires,) = operation.wires[rows].T
        result[rows, wires] = np.einsum("rab,rb->ra", operation.matrix[rows], states[rows, wires])
        return result

    def expectation(self, states, operator):
        total = 0
        for weight, x, z in operator.terms():
            wires = np.flatnonzero(np.bitwise_or.reduce(x | z) >> np.arange(self.qubits) & 1)
            flips, signs = ((mask[:, None] >> wires & 1)[..., None] for mask in (x, z))
            kets = states[:, wires] * np.where(signs, [1, -1], 1)
            kets = np.where(flips, kets[..., ::-1], kets)
            total += (weight * np.sum(states[:, wires].conj() * kets, -1).prod(-1)).real
        return total
