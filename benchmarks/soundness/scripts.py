"""Random circuits as Python source, each spelled for PennyLane, Qiskit, Cirq and the oracle.

A script is a list of lines. In them, `{rzz(angle; a, b)}` is a gate, which each spelling fills in. `n` is the
number of qubits, `w` are the weights and `x` is the input.
"""

import re
from dataclasses import dataclass, field

import numpy as np

SDKS = ("pennylane", "qiskit", "cirq")
KINDS = ("ring", "complete", "flip", "spin", "number", "graph", "pooling", "outputs", "symbolic", "wide")
WEIGHTS, NARROW = 12, 6
"""The oracle judges a wide ring by the same script on NARROW sites."""

_PENNYLANE = {"h": "Hadamard", "x": "X", "cx": "CNOT", "cz": "CZ", "crx": "CRX"}
_PENNYLANE |= {f"r{p}": f"R{p.upper()}" for p in "xyz"} | {f"r{p}{p}": f"Ising{p.upper() * 2}" for p in "xyz"}
_OPENINGS = {"qiskit": "c = QuantumCircuit(n, n)", "cirq": "c, q = cirq.Circuit(), cirq.LineQubit.range(n)"}
_IMPORTS = {
    "pennylane": "import pennylane as qml",
    "qiskit": "from qiskit import QuantumCircuit\nfrom qiskit.quantum_info import SparsePauliOp",
    "cirq": "import cirq",
    "oracle": "",
}


@dataclass
class Script:
    kind: str
    sdk: str
    size: int
    group: str
    lines: list = field(default_factory=list)
    observables: str = "[]"
    """Each a list of strings such as [("Z", 0), ("Z", 1)], to be added up."""
    layer: bool | None = None
    edited: int | None = None
    """The position of the line that may be at fault."""

    def source(self, sdk, size=None):
        """The text, and the number of the edited line in it."""
        size = "len(x['nodes'])" if self.kind == "graph" else size or self.size
        head = [*_IMPORTS[sdk].splitlines(), "import numpy as np", "def circuit(w, x, c=None):"]
        opening = [f"n = {size}", _OPENINGS.get(sdk, "pass")]
        body = [
            re.sub(r"\{(\w+)\((.*?); (.*?)\)\}", lambda m: _gate(sdk, *m.groups()), s) for s in self.lines
        ]
        lines = head + [f"    {line}" for line in (*opening, *body, _ending(sdk, self.observables))]
        return "\n".join(lines) + "\n", self.edited is not None and len(head) + len(opening) + self.edited + 1


def _gate(sdk, name, angle, wires):
    qubits = ", ".join(f"q[{wire}]" for wire in wires.split(", "))
    if sdk == "oracle":
        return f"c.gate('{name}', {angle or None}, {wires})"
    if name == "pool":  # Measure the first wire, and turn the second if that gave 1.
        a, b = wires.split(", ")
        return {
            "pennylane": f"qml.cond(qml.measure({a}), qml.RY)({angle}, {b})",
            "qiskit": f"c.measure({a}, {a}); t = QuantumCircuit(1); t.ry({angle}, 0); "
            f"c.if_test(({a}, 1), t, [{b}], [])",
            "cirq": f"c.append([cirq.measure(q[{a}], key=str({a})), "
            f"cirq.ry({angle})(q[{b}]).with_classical_controls(str({a}))])",
        }[sdk]
    if name == "rv":
        turn = f"np.tensordot({angle}, [cirq.unitary(p) for p in (cirq.X, cirq.Y, cirq.Z)], 1)"
        turn = f"cirq.map_eigenvalues({turn}, lambda e: np.exp(-0.5j * e))"
        return {
            "pennylane": f"qml.SpecialUnitary(-({angle}) / 2, {wires})",
            "qiskit": f"c.rv(*({angle}), {wires})",
            "cirq": f"c.append(cirq.MatrixGate({turn})({qubits}))",
        }[sdk]
    if sdk == "pennylane":
        return f"qml.{_PENNYLANE[name]}({angle and f'{angle}, '}wires=[{wires}])"
    if sdk == "qiskit":
        return f"c.{name}({angle and f'{angle}, '}{wires})"
    if name in ("rxx", "ryy", "rzz"):
        return f"c.append(cirq.{name[1:].upper()}({qubits}) ** (({angle}) / np.pi))"
    gate = f"cirq.rx({angle}).controlled()" if name == "crx" else f"cirq.{name}({angle})"
    return f"c.append({gate if angle else f'cirq.{name.upper()}'}.on({qubits}))"


def _ending(sdk, observables):
    one = {
        "pennylane": "qml.expval(qml.sum(*(qml.prod(*(getattr(qml, p)(i) for p, i in s)) for s in o)))",
        "qiskit": "SparsePauliOp.from_sparse_list("
        "[(''.join(p for p, _ in s), [i for _, i in s], 1) for s in o], n)",
        "cirq": "sum(cirq.PauliString({q[i]: p for p, i in s}) for s in o)",
        "oracle": "o",
    }[sdk]
    return f"return {'c, ' * (sdk in _OPENINGS)}[{one} for o in {observables}]"


SITES, RING = "for i in range(n): ", "for i in range(n): j = (i + 1) % n; "
PAIRS = "for i, j in zip(*np.triu_indices(n, 1)): i, j = int(i), int(j); "
EDGES = "for e in x['edges']: i, j = e['source'], e['target']; "


def generate(seed):
    rng, kind = np.random.default_rng([seed, 16]), KINDS[seed % len(KINDS)]
    sdk = SDKS[1 + seed // len(KINDS) % 2] if kind == "symbolic" else SDKS[seed // len(KINDS) % 3]
    size = {"spin": 4, "pooling": 4, "wide": int(rng.integers(24, 41))}.get(kind, int(rng.integers(3, 6)))
    group = {"complete": "S", "ring": rng.choice(["C", "D"]), "outputs": "S", "symbolic": "D", "wide": "C"}
    script = Script(kind, sdk, size, str(group.get(kind, kind)))
    _compose(script, rng)
    if rng.random() < 0.65:
        _edit(script, rng)
    return script


def _compose(script, rng):
    """A script that is equivariant by design."""
    kind, group, lines = script.kind, script.group, script.lines
    weights = (f"w[{k % (WEIGHTS - 6)}]" for k in range(99))

    def pick(*options):
        return options[rng.integers(len(options))]

    bonds = {"S": PAIRS, "graph": EDGES}.get(group, RING)
    if kind == "spin":
        lines += ["for i in (0, 2): {x(; i)}; {x(; i + 1)}; {h(; i)}; {cx(; i, i + 1)}"]
    elif kind == "number":
        script.layer = True
    elif kind == "flip" or rng.random() < 0.4:
        lines.append(SITES + "{h(; i)}")
    for depth in range(rng.integers(1, 3)):
        angle = next(weights)
        if kind in ("spin", "number"):
            gates = "; ".join(f"{{r{p}{p}({angle}; i, j)}}" for p in ("xyz" if kind == "spin" else "xy"))
            encoding = f"{{rv({next(weights)} * x[i]; i)}}" if kind == "spin" else "{rz(x[i]; i)}"
            lines += [SITES + encoding, RING + gates]
            continue
        value = "x['nodes'][i]['f']" if kind == "graph" else "x[i]"
        turn = pick("ry", "rz") if kind == "flip" or depth else "ry"
        lines.append(SITES + f"{{{turn}({next(weights)} * {value}; i)}}")
        lines.append(bonds + f"{{{pick('rzz', 'rxx', 'ryy')}({angle}; i, j)}}")
        lines.append(SITES + f"{{{'rx' if kind == 'flip' else pick('rx', 'rz')}({next(weights)}; i)}}")
    sites = "range(1, n, 2)" if kind == "pooling" else "range(n)"
    if kind == "pooling":
        lines.append(f"for i in range(0, n, 2): {{pool({next(weights)}; i, i + 1)}}")
    letter = "X" if kind == "flip" else "Z"
    total, each = f"[[[('{letter}', i)] for i in {sites}]]", f"[[[('{letter}', i)]] for i in {sites}]"
    exchange = "[[[(p, 0), (p, 1)] for p in 'XYZ']]"
    script.observables = {"spin": pick(exchange, "[]"), "outputs": total}.get(kind) or pick(total, each, "[]")


def _edit(script, rng):
    """A change that is often a fault. The oracle decides."""
    lines, kind = script.lines, script.kind
    at, wire = int(rng.integers(len(lines))), int(rng.integers(3)) * (kind != "graph")
    line, turn = lines[at], f"r{rng.choice(list('xyz'))}"
    changed = [
        re.sub(r"w\[\d\]", f"w[6 + (i == {wire})]", line, count=1),
        re.sub(r"(w\[\d\])", rf"(\1 + 1e-6 * (i == {wire}))", line, count=1),
        line.replace("in range(n)", "in range(n - 1)"),
        re.sub(r"\{r(xx|yy|zz)\(", "{crx(", line, count=1),
        re.sub(r"\{r[xyz]\(", f"{{{turn}(", line, count=1),
        line.replace("x[i]", "x[(i + 1) % n]"),
        line.replace("x[i]", "x[0]"),
        re.sub(r"\{rzz\((.*?); i, j\)\}", r"{rzz(\1; i, j)}; {rxx(\1; i, j)}", line),
        re.sub(r"\{rzz\((.*?); i, j\)\}", r"{cx(; i, j)}; {rz(\1; j)}; {cx(; i, j)}", line),
    ]
    added = [
        f"{{{turn}(w[8]; {wire})}}",
        f"{{{turn}(w[8]; {wire})}}; {{{turn}(-w[8]; {wire})}}",
        f"{{{turn}(1e-5; {wire})}}",
    ]
    if kind in ("ring", "complete", "flip", "outputs"):
        added += [
            f"if x[0] > {rng.integers(1, 6)}: {{{turn}(w[8]; {wire})}}",
            f"i = int(np.argmax(x)); {{{turn}(w[8]; i)}}",
            f"for i in np.flatnonzero(x == x.max()).tolist(): {{{turn}(w[8]; i)}}",
        ]
    if kind == "graph":
        added.append(f"if n == {rng.integers(2, 6)}: {{{turn}(w[8]; 0)}}")
    changed = [each for each in changed if each != line]
    choice = rng.integers(2 * len(changed) + len(added) + 1)
    if choice < 2 * len(changed):
        lines[at], script.edited = changed[choice // 2], at
    elif choice < 2 * len(changed) + len(added):
        lines.insert(at, added[choice - 2 * len(changed)])
        script.edited = at
    else:
        script.observables, script.edited = f"[[[('Z', {wire | (kind == 'pooling')})]]]", len(lines)
