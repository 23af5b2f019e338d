"""Score `eqc.check_circuit` on new PennyLane, Qiskit and Cirq code against a brute-force simulation.

python -m benchmarks.soundness.circuits [--circuits 300] [--first 0] [--processes 1]
python -m benchmarks.soundness.circuits --show SEED > circuit.py

It exits with 1 if a fault is missed, an alarm is false, or 1% of the circuits or more are undecided.
"""

import argparse
import runpy
import sys
import tempfile
from collections import Counter, defaultdict
from multiprocessing import get_context
from pathlib import Path

import sympy
from qiskit.circuit import ParameterVector

import eqc
from benchmarks.soundness.generated import meets_target
from benchmarks.soundness.scoring import OUTCOMES, RIGHT, score, table
from benchmarks.soundness.script_oracle import truth
from benchmarks.soundness.scripts import KINDS, SDKS, WEIGHTS, generate

NAMED = "edited line named"
GROUPS = {
    "flip": {"generators": [{"qubits": "x q[i] for i in s", "inputs": {"x": "-x"}}]},
    "pooling": {"generators": [{"sets": {"s[i]": "(i + 2) % 4"}}]},
    "spin": "SO(3) as spin(q)",
    "number": "U(1) as sum(Z(q[i]) for i in s)",
    "graph": "S(x.nodes)",
}


def claims(script):
    symmetry = {
        "g": GROUPS.get(script.group, f"{script.group}(s){' on outputs' * (script.kind == 'outputs')}")
    }
    if script.kind == "graph":
        return {"inputs": {"x": {"nodes": {"f": "real"}}}, "qubits": "q[x.nodes]", "symmetry": symmetry}
    inputs = {"x": "vector[s]" if script.kind == "spin" else "real[s]"}
    return {"sets": {"s": script.size}, "inputs": inputs, "qubits": "q[s]", "symmetry": symmetry}


def check(script, path):
    circuit = runpy.run_path(str(path))["circuit"]
    if script.kind != "symbolic":
        return eqc.check_circuit(circuit, params=WEIGHTS, layer=script.layer, **claims(script))
    symbols = (
        ParameterVector if script.sdk == "qiskit" else lambda name, count: sympy.symbols(f"{name}:{count}")
    )
    built, observables = circuit(symbols("w", WEIGHTS), symbols("x", script.size))
    return eqc.check_circuit(built, observables=observables, **claims(script))


def examine(seed):
    """The script, the outcome, and whether the edited line is named. No outcome if the oracle has none."""
    script = generate(seed)
    if (holds := truth(script, seed)) is None:
        return script, None, False
    text, edited = script.source(script.sdk)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"seed{seed}.py")).write_text(text, encoding="utf-8")
        report = check(script, path)
    span = report.symmetries["g"].span
    return (
        script,
        score({"g": holds}, report),
        bool(span and (span.source.name, span.line) == (str(path), edited)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--circuits", type=int, default=300, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first; the others follow")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--show", type=int, metavar="SEED", help="print this circuit and stop")
    arguments = parser.parse_args()
    if arguments.show is not None:
        script = generate(arguments.show)
        print(script.source(script.sdk)[0], end="")
        return 0
    counts, named = defaultdict(Counter), Counter()
    seeds = range(arguments.first, arguments.first + arguments.circuits)
    with get_context("spawn").Pool(arguments.processes) as pool:
        examined = pool.map(examine, seeds, len(KINDS))
    for seed, (script, outcome, is_named) in zip(seeds, examined, strict=True):
        if outcome not in RIGHT or (outcome == "caught" and not is_named):
            remark = "caught at another line" if outcome == "caught" else outcome or "left out"
            print(f"seed {seed}, {script.kind} in {script.sdk}: {remark}", file=sys.stderr)
        for row in (script.kind, script.sdk, "all") if outcome else ():
            counts[row][outcome] += 1
            named[row] += is_named
    print(
        f"{arguments.circuits} circuits from seed {arguments.first}, of which {counts['all'].total()} count\n"
    )
    shown = {row: counts[row] + Counter({NAMED: named[row]}) for row in (*KINDS, *SDKS, "all")}
    print(table("Circuits", shown, (*OUTCOMES, NAMED), shown))
    return not meets_target(counts["all"])


if __name__ == "__main__":
    sys.exit(main())
