"""Symbolic circuits, after transpilation, in each SDK's own primitives."""

import cirq
import numpy as np
import openqasm3
import pennylane as qml
import pytest
import qiskit.qasm3
from qiskit import transpile
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit.transpiler import CouplingMap
from qiskit_aer.primitives import EstimatorV2, SamplerV2

import eqc
from eqc.backends.refusals import refuse_matrices
from eqc.diagnostics import EqcError
from eqc.frontend.load import examples
from eqc.ir.gates import GATES
from tests.emitted import emitted_module


def needs_a_matrix(given):
    try:
        refuse_matrices(given.instance.operations, "a device")
    except EqcError:
        return True
    return False


def in_qiskit(given):
    template = given.module("qiskit").symbolic(**given.sample)
    line = CouplingMap.from_line(template.qubits) if template.qubits > 1 else None
    isa = transpile(
        template.circuit,
        basis_gates=["rz", "sx", "cz"],
        coupling_map=line,
        optimization_level=3,
        seed_transpiler=0,
    )
    observables = [observable.apply_layout(isa.layout) for observable in template.observables]
    job = EstimatorV2().run([(isa, observables, template.angles(given.params, **given.sample) or None)])
    return template.outputs(given.params, job.result()[0].data.evs, **given.sample)


def in_cirq(given):
    module = given.module("cirq")
    circuit, template = (
        module.circuit(given.params, dynamic=False, **given.sample),
        module.symbolic(**given.sample),
    )
    values = cirq.Simulator(dtype=np.complex128).simulate_expectation_values(circuit, template.observables)
    return template.outputs(given.params, np.real(values), **given.sample)


def in_pennylane(given):
    return given.module("pennylane").predict(
        given.params, device=qml.device("lightning.qubit"), **given.sample
    )


@pytest.mark.parametrize("name", examples())
def test_every_shipped_spec_in_every_sdk(name, case):
    given = case(name, copies=1) if name == "property" else case(name)
    if given.instance.qubits and not needs_a_matrix(given):
        for run in (in_qiskit, in_cirq, in_pennylane):
            given.agrees(run(given), tolerance=1e-9)
    else:
        for sdk in ("qiskit", "cirq", "pennylane"):
            given.agrees(given.module(sdk).predict(given.params, **given.sample))


def random_spec(seed):
    """Few wires and much repetition, so that gates often meet and the optimiser has work to do."""
    rng = np.random.default_rng(seed)

    def wires(count):
        return [f"q[{wire}]" for wire in rng.permutation(4)[:count]]

    def angle():
        return rng.choice([f"w[{rng.integers(3)}]", f"x[{rng.integers(3)}] * w[0]", "pi / 2", "0"])

    def gate(on=None):
        fitting = [g for g in GATES.values() if not g.prepares and (on is None or g.wires == len(on))]
        chosen = fitting[rng.integers(len(fitting))]
        arguments = ", ".join("x" if parameter == "v" else angle() for parameter in chosen.parameters)
        return f"{chosen.name}({arguments}) {', '.join(on or wires(chosen.wires))}"

    def word():
        return " * ".join(f"{rng.choice(list('XYZ'))}({wire})" for wire in wires(rng.integers(1, 4)))

    def edu():
        basis = "".join(f"\n            - {gate(['a'])}" for _ in range(2))
        diagonal = rng.choice(["rzz(w[1])", "cz", "crz(x[0])"])
        body = (
            f"basis(a):{basis}\n            - ry(w[i % 2]) a\n          diagonal:\n            - {diagonal}"
        )
        return f"for (i, j) in pairs(4) if j - i < 3:\n      - edu q[i], q[j]:\n          {body}"

    def formula():
        return f"evolve({angle()} * {word()} + {word()} - {word()}, steps=2, order={rng.integers(1, 3)})"

    kinds = [gate] * 10 + [lambda: gate(["q[0]", "q[1]"])] * 3 + [formula, edu]
    circuit = "".join(f"  - {kinds[rng.integers(len(kinds))]()}\n" for _ in range(12))
    return f"""eqc: 1
inputs:
  x: real[3]
qubits: q[4]
params:
  w[3]: normal(0, 1)
state:
  - {rng.choice(["singlet", "prepare(concat(x, [1]))"])} {", ".join(wires(2))}
circuit:
{circuit}outputs:
  y: expval({word()} + w[0] * {word()})
  p: probability({word()}, 1)
"""


@pytest.mark.parametrize("seed", range(12))
def test_random_specs(seed, case, same_up_to_phase):
    given = case(random_spec(seed), seed)
    for run in (in_qiskit, in_cirq, in_pennylane):
        given.agrees(run(given), tolerance=1e-9)
    text = given.module("qasm3").circuit(given.params, prune=False, **given.sample)
    state = Operator(qiskit.qasm3.loads(text).reverse_bits()).data[:, 0]
    same_up_to_phase(state, given.unitary()[:, 0])


def test_one_transpilation_serves_many_samples(case):
    module = emitted_module(case("water").model.program, "qiskit")
    backend, estimator = (
        GenericBackendV2(5, coupling_map=CouplingMap.from_line(5), seed=0),
        StatevectorEstimator(),
    )
    for given in (case("water", seed) for seed in range(3)):
        given.agrees(module.predict(given.params, estimator=estimator, backend=backend, **given.sample))
    assert module.rt.transpiled.cache_info().misses == 1


def test_a_transpiled_template_has_no_symbolic_phase_to_bind(case):
    given = case("cycles")
    isa = transpile(given.module("qiskit").symbolic(**given.sample).circuit, basis_gates=["rz", "sx", "cz"])
    assert isinstance(isa.global_phase, float)


def test_a_cirq_sweep(case):
    cases, template = [case("tsp", seed) for seed in range(2)], case("tsp").module("cirq").symbolic()
    sweep = [template.angles(given.params, **given.sample) for given in cases]
    simulator = cirq.Simulator(dtype=np.complex128)
    results = simulator.simulate_expectation_values_sweep(template.circuit, template.observables, sweep)
    for given, values in zip(cases, results, strict=True):
        given.agrees(template.outputs(given.params, np.real(values), **given.sample))


def test_a_template_serves_other_atoms_but_refuses_other_bonds(case):
    given = case("qm9_edu")
    module, mol = given.module("qiskit"), given.sample["mol"]
    template, other = module.symbolic(mol=mol), mol | {"nodes": mol["nodes"][::-1]}
    bound = template.circuit.assign_parameters(template.angles(given.params, mol=other))
    assert Operator(bound).equiv(module.circuit(given.params, mol=other), rtol=0, atol=1e-10)
    with pytest.raises(ValueError, match="need other gates"):
        template.angles(given.params, mol=mol | {"edges": mol["edges"][1:]})
    with pytest.raises(ValueError, match="must be given"):
        module.symbolic()


def to_cz(circuit):
    return cirq.optimize_for_target_gateset(circuit, gateset=cirq.CZTargetGateset())


@pytest.mark.parametrize(
    ("sdk", "options", "tolerance"),
    [
        ("qiskit", {"sampler": StatevectorSampler(default_shots=4000, seed=np.random.default_rng(0))}, 0.1),
        ("qiskit", {"backend": GenericBackendV2(5, noise_info=False), "shots": 4000, "seed": 0}, 0.1),
        ("qiskit", {"estimator": EstimatorV2()}, 1e-10),
        ("cirq", {"sampler": cirq.DensityMatrixSimulator(dtype=np.complex128)}, 1e-10),
        ("cirq", {"sampler": cirq.Simulator(seed=0), "transformer": to_cz, "shots": 4000}, 0.1),
        ("pennylane", {"device": qml.device("default.mixed", wires=["d", "c", "b", "a"])}, 1e-10),
        ("pennylane", {"shots": 4000, "seed": 0}, 0.1),
    ],
)
def test_predict_takes_the_users_own_primitive(sdk, options, tolerance, case):
    given = case(random_spec(3), 4)
    assert min(abs(given.expected["y"]), abs(given.expected["p"] - 0.5)) > 0.12
    given.agrees(given.module(sdk).predict(given.params, **options, **given.sample), tolerance)


def test_a_distribution_on_sixty_wires_needs_only_a_sampler():
    text = "eqc: 1\nqubits: q[60]\ncircuit:\n  - x q[i] for i in 7\n  - h q[59]\noutputs:\n"
    program = eqc.loads(text + "  y[k in 7..9]: probability(sum(N(q[i]) for i in 60), k)").program
    sampler = SamplerV2(seed=0, options={"backend_options": {"method": "stabilizer"}})
    found = emitted_module(program, "qiskit").predict({}, sampler=sampler, shots=400)["y"]
    assert found.sum() == 1 and found == pytest.approx([0.5, 0.5, 0], abs=0.1)


def test_qasm_parses_and_gives_the_same_unitary(case):
    given = case("water", depth=2)
    module = given.module("qasm3")
    expected = Operator(given.module("qiskit").circuit(given.params, **given.sample))
    text, template = module.circuit(given.params, **given.sample), module.symbolic()
    assert openqasm3.parse(text).version == "3.0"
    assert Operator(qiskit.qasm3.loads(text)).equiv(expected, rtol=0, atol=1e-10)
    # The names are padded, so a plain list binds in the right order too.
    angles = list(template.angles(given.params, **given.sample).values())
    assert Operator(qiskit.qasm3.loads(template.circuit).assign_parameters(angles)).equiv(expected, 0, 1e-10)


@pytest.mark.parametrize("sdk", ["pennylane", "cirq", "qiskit"])
def test_wide_exact_evolution_is_never_approximated_for_hardware(sdk, case):
    given = case("eqc: 1\nqubits: q[5]\ncircuit:\n  - evolve(sum(SS(q[i], q[i + 1]) for i in 4))\n")
    with pytest.raises(ValueError, match=r"evolve\(H, steps=4\)"):
        given.module(sdk).symbolic(**given.sample)
