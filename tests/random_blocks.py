"""Random specs with `inverse`, `control`, matrix gates and `measure`, and their meaning in matrices."""

import numpy as np
from scipy.linalg import expm
from scipy.stats import unitary_group

from tests.random_circuits import PAULIS

QUBITS = 5
X, Y, Z = (PAULIS[letter] for letter in "XYZ")
SWAP = np.eye(4)[[0, 2, 1, 3]]


def on(matrix, wires):
    rest = [wire for wire in range(QUBITS) if wire not in wires]
    full = np.kron(matrix, np.eye(2 ** len(rest))).reshape((2,) * 2 * QUBITS)
    order = np.argsort([*wires, *rest])
    return full.transpose(*order, *(order + QUBITS)).reshape(2**QUBITS, -1)


def where(wires, test):
    """The projector onto the basis states whose bits on the wires pass the test."""
    bits = np.indices((2,) * QUBITS).reshape(QUBITS, -1)
    return np.diag(test(*bits[list(wires)]) * 1.0)


def written(matrix):
    return "[" + ", ".join("[" + ", ".join(map(repr, row)) + "]" for row in matrix.tolist()) + "]"


class RandomSpec:
    """`text` is in the .eqc spelling. `expected` is its output `y` at `weights`."""

    def __init__(self, seed, measures=False, depth=2):
        self.rng = np.random.default_rng(seed)
        self.weights = {"w": self.rng.uniform(-4, 4, 6)}
        self.matrices = [unitary_group.rvs(2**n, random_state=self.rng) for n in (1, 2)]
        wires = list(range(QUBITS))
        start = self.rng.uniform(0.5, 2.5, QUBITS)
        lines = [f"ry({angle}) q[{wire}]" for wire, angle in enumerate(start)]
        state = np.eye(2**QUBITS)[0]
        for wire, angle in enumerate(start):
            state = on(expm(-0.5j * angle * Y), [wire]) @ state
        text, unitary = self.block(wires, depth, 3)
        lines.append(text)
        branches = [unitary @ state]
        if measures:
            lines.append(self.measurement(branches, wires, depth // 2))
        read = [(f"Z(q[{w}])", on(Z, [w])) for w in range(QUBITS)]
        read += [(f"{p}(q[{w}])", on(PAULIS[p], [w])) for w in wires for p in "XY"]
        self.expected = [sum(np.vdot(b, matrix @ b).real for b in branches) for _, matrix in read]
        gates = [f"gate u{k} = {written(matrix)}" for k, matrix in enumerate(self.matrices)]
        self.text = "\n".join(
            [
                f"eqc 1; qubits q[{QUBITS}]; param w[6] = 0",
                *gates,
                "circuit {",
                *lines,
                "}",
                f"output y[{len(read)}] = [{', '.join(f'expval({name})' for name, _ in read)}]",
            ]
        )

    def measurement(self, branches, wires, depth):
        """Collapse the state, with no deferral. The measured wires are taken out of `wires`."""
        a, b = (wires.pop(self.rng.integers(len(wires))) for _ in range(2))
        condition, test = [
            (f"measure(q[{a}]) != measure(q[{b}])", lambda a, b: a != b),
            (f"measure(q[{a}]) and not measure(q[{b}])", lambda a, b: a and not b),
            (f"w[0] < 9 and (measure(q[{a}]) or measure(q[{b}]))", lambda a, b: a or b),
        ][self.rng.integers(3)]
        (then, first), (otherwise, second) = (self.block(wires, depth, 2) for _ in range(2))
        state, self.measured, self.branches = branches.pop(), (a, b), {}
        for x, y in np.ndindex(2, 2):
            collapsed = where([a, b], lambda a, b: (a == x) & (b == y)) @ state  # noqa: B023
            self.branches[x, y] = (first if test(x, y) else second) @ collapsed
        branches += self.branches.values()
        return f"if {condition} {{\n{then}\n}}\nelse {{\n{otherwise}\n}}"

    def block(self, wires, depth, length):
        lines, unitary = [], np.eye(2**QUBITS)
        for _ in range(length):
            nests = depth and self.rng.random() < 0.7
            text, matrix = self.nested(wires, depth) if nests else self.gate(wires)
            lines.append(text)
            unitary = matrix @ unitary
        return "\n".join(lines), unitary

    def nested(self, wires, depth):
        kind = self.rng.choice(["inverse", "control", "control"]) if len(wires) > 2 else "inverse"
        if kind == "inverse":
            text, unitary = self.block(wires, depth - 1, 2)
            return f"inverse {{\n{text}\n}}", unitary.conj().T
        count = self.rng.integers(1, min(3, len(wires) - 1))
        controls, bits = self.rng.permutation(wires)[:count].tolist(), self.rng.integers(2, size=count)
        others = [wire for wire in wires if wire not in controls]
        text, unitary = self.block(others, depth - 1, 2)
        header = f"control({', '.join(map(str, bits))}) {', '.join(f'q[{wire}]' for wire in controls)}"
        projector = where(controls, lambda *values: (bits == np.array(values).T).all(axis=1))
        return f"{header} {{\n{text}\n}}", projector @ unitary + np.eye(2**QUBITS) - projector

    def gate(self, wires):
        a, b = self.rng.permutation(wires)[:2].tolist()
        k, w = self.rng.integers(4), self.weights["w"]
        t, qa, qb, xa, za, yb, zb = w[k], f"q[{a}]", f"q[{b}]", on(X, [a]), on(Z, [a]), on(Y, [b]), on(Z, [b])
        one, identity = where([a], lambda bit: bit == 1), np.eye(2**QUBITS)
        h = on(np.array([[1, 1], [1, -1]]) / np.sqrt(2), [a]) @ on(
            np.array([[1, 1], [1, -1]]) / np.sqrt(2), [b]
        )
        options = [
            (f"x {qa}", xa),
            (f"h {qa}; s {qa}", on(np.diag([1, 1j]) @ (X + Z) / np.sqrt(2), [a])),
            (f"p(w[{k}]) {qa}", on(np.diag([1, np.exp(1j * t)]), [a])),
            (f"swap {qa}, {qb}", on(SWAP, [a, b])),
            (f"cry(w[{k}]) {qa}, {qb}", expm(-0.5j * t * one @ yb)),
            (f"cx {qa}, {qb}", one @ on(X, [b]) + identity - one),
            (f"rv([w[{k}], w[4], w[5]]) {qa}", on(expm(-0.5j * (t * X + w[4] * Y + w[5] * Z)), [a])),
            (f"u0 {qa}", on(self.matrices[0], [a])),
            (f"u1 {qa}, {qb}", on(self.matrices[1], [a, b])),
            (f"evolve(w[{k}] * X({qa}) * Y({qb}) + w[5])", expm(-1j * (t * xa @ yb + w[5] * identity))),
            (f"evolve(w[{k}] * X({qa}) + Z({qa}) * Z({qb}))", expm(-1j * (t * xa + za @ zb))),
            (f"evolve(w[{k}] * X({qa}) + Z({qa}), steps=1)", expm(-1j * za) @ expm(-1j * t * xa)),
            (
                f"for i in 2 {{ rx(w[i]) {qa}; rzz(w[{k}]) {qa}, {qb} }}",
                expm(-0.5j * t * za @ zb)
                @ expm(-0.5j * w[1] * xa)
                @ expm(-0.5j * t * za @ zb)
                @ expm(-0.5j * w[0] * xa),
            ),
            (
                f"for i in 1 {{ edu {qa}, {qb} {{ basis {{ h }}; diagonal {{ rzz(w[{k}]) }} }} }}",
                h @ expm(-0.5j * t * za @ zb) @ h,
            ),
            (f"y {qb} if w[{k}] > 0", yb if t > 0 else identity),
        ]
        return options[self.rng.integers(len(options))]
