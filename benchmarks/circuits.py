"""CX counts and depths: the emitted circuits against the plain ones, after Qiskit's best transpilation.

Usage: python benchmarks/circuits.py
"""

import time

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.transpiler import CouplingMap

import eqc
from eqc.backends.codegen.emit import model_definition
from eqc.backends.targets import qiskit as target
from eqc.data.load import load_dataset
from eqc.samples.decode import decode
from eqc.samples.draw import random_weights
from eqc.samples.encode import select

MOLECULES = 60
COUPLINGS = {"all-to-all": None, "heavy-hex": CouplingMap.from_heavy_hex(5)}
BONDS = ["single", "aromatic", "double", "triple"]


def plain_qm9(params, mol):
    """specs/qm9_edu.yaml, gate for gate."""
    built = QuantumCircuit(len(mol["nodes"]))
    for v, node in enumerate(mol["nodes"]):
        built.ry((2 * node["outer_electrons"] - 7) * np.pi / 4, v)
        built.rz(2 * np.pi * node["hydrogens"] / 5, v)
    for (a, b, c), frames, theta in zip(params["node"], params["frame"], params["theta"], strict=True):
        built.u(b, c, a, built.qubits)
        for edge in sorted(mol["edges"], key=lambda edge: BONDS.index(edge["bond"])):
            ends, (z, y) = [edge["source"], edge["target"]], frames[BONDS.index(edge["bond"])]
            built.rz(z, ends)
            built.ry(y, ends)
            built.rzz(theta, *ends)
            built.ry(-y, ends)
            built.rz(-z, ends)
    return built


def plain_water(depth):
    """specs/water.yaml, gate for gate, with a symbol for each angle."""
    built, names = QuantumCircuit(4), (Parameter(f"t{k:03}") for k in range(1000))
    for a, b in [(0, 1), (2, 3)]:
        built.x([a, b])
        built.h(a)
        built.cx(a, b)
    for layer in range(depth + 1):
        for a, b in [(0, 1), (2, 3), (0, 3), (1, 2)] if layer else []:
            angle = 2 * next(names)
            for gate in (built.rxx, built.ryy, built.rzz):
                gate(angle, a, b)
        for wire in range(4):
            built.u(next(names), next(names), next(names), wire)
    return built


def cost(circuit, coupling, level):
    done = transpile(
        circuit, basis_gates=["cx", "u"], coupling_map=coupling, optimization_level=level, seed_transpiler=0
    )
    return done.count_ops().get("cx", 0), done.depth(lambda step: step.name == "cx")


def report(name, plain, emitted):
    for where, coupling in COUPLINGS.items():
        # Level 0 only spells each gate in CX, so it shows the emitted circuit as it is.
        rows = [("plain", plain, 3), *([("emitted", emitted, 0)] * (not coupling)), ("emitted", emitted, 3)]
        for kind, circuits, level in rows:
            count, depth = np.mean([cost(circuit, coupling, level) for circuit in circuits], axis=0)
            print(f"| {name} | {where} | {kind} | {level} | {count:.1f} | {depth:.1f} |", flush=True)


def main():
    qm9, water = eqc.load("qm9_edu"), eqc.load("water")
    batch = load_dataset(qm9.spec, labels=False).batch
    molecules = [decode(qm9.program, select(batch, k))["mol"] for k in range(MOLECULES)]
    # At zero or equal weights, a transpiler would drop gates that training needs.
    params = random_weights(qm9.program, np.random.default_rng(0))
    model, started = model_definition(qm9.program), time.perf_counter()
    emitted = [target.circuit(model, params, mol=mol) for mol in molecules]
    seconds = (time.perf_counter() - started) / MOLECULES

    print("| Model | Coupling | Circuit | Qiskit level | CX | CX depth |\n|---|---|---|---|---|---|")
    report("qm9_edu", [plain_qm9(params, mol) for mol in molecules], emitted)
    symbolic = target.symbolic(model_definition(water.program)).circuit
    report("water", [plain_water(water.program.constants["depth"])], [symbolic])
    print(f"\ncircuit() takes {1000 * seconds:.0f} ms per molecule.")


if __name__ == "__main__":
    main()
