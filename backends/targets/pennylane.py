"""Circuits and predictions in PennyLane, differentiable by Autograd, JAX and Torch."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from eqc.backends.targets.pennylane_tapes import for_simulator, observed, to_operator, to_pennylane, to_tape
from eqc.portable.arrays import Array, array, namespace
from eqc.portable.batches import (
    Samples,
    batch_cost,
    batch_jacobian,
    circuits_by_round,
    predict_batch,
    predict_one,
    sample_list,
)
from eqc.portable.dynamic import DynamicModel
from eqc.portable.model import (
    BoundCircuit,
    BoundModel,
    ModelDefinition,
    Template,
    bound_example,
    calling_at_once,
    with_named_angles,
)
from eqc.portable.observables import refuse_seed, refuse_wide_state, require_kind, shot_count
from eqc.portable.readout import fused_matrices, pieces, simulating
from eqc.portable.sweeps import Means, Measurer, Sweep
from eqc.portable.tape import Instruction
from eqc.portable.tensors import accepting_tensors, from_torch, has_leaf
from eqc.portable.unitaries import WIDEST_SYNTHESIS


def circuit(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    prune: bool = True,
    dynamic: bool = True,
    **inputs: Any,
) -> qml.tape.QuantumScript:
    """The optimised circuit and its measurements. With prune=False, it keeps gates no output can see."""
    bound = (DynamicModel if dynamic else BoundModel)(model, params, inputs, prune)
    return to_tape(bound.gates, bound.qubits, bound.observables)


def rounds(
    model: ModelDefinition, /, params: Mapping[str, Any], **inputs: Any
) -> list[list[qml.tape.QuantumScript]]:
    """The circuits that a prediction runs, round by round. Later angles come from exact earlier results."""
    return [
        [to_tape(c.gates, c.qubits, c.observables) for c in each]
        for each in circuits_by_round(model, params, inputs, measurer())
    ]


def symbolic(model: ModelDefinition, /, **inputs: Any) -> "Template":
    """The circuit as a quantum function of named angles. Give the inputs that shape it, such as a graph.

    template = symbolic()

    @qml.qnode(device)
    def run(angles):
        template.circuit(angles)
        return [qml.expval(observable) for observable in template.observables]

    template.outputs(params, run(template.angles(params, **sample)), **sample)
    """
    bound = bound_example(model, inputs, smooth=True)
    with qml.QueuingManager.stop_recording():
        return TensorTemplate(
            bound, quantum_function(bound.gates), [to_operator(o) for o in bound.observables]
        )


def predict(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    *,
    device: Any = None,
    diff_method: str | None = "best",
    shots: int | None = None,
    seed: int | None = None,
    **inputs: Any,
) -> dict[str, Any]:
    """The outputs, in the data's units: exact by default, and otherwise from shots or your own device.

    Autograd, JAX and Torch can differentiate them by the weights and the real inputs, and JAX can jit them.
    """
    options = DeviceOptions(device, diff_method, shots, seed)
    return accepting_tensors(partial(predict_one_traced, model, options), params, inputs)


def predict_many(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    device: Any = None,
    diff_method: str | None = "best",
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, Any]:
    """`predict` for a list of samples, as one job. Each output has a leading sample axis."""
    options = DeviceOptions(device, diff_method, shots, seed)
    return accepting_tensors(partial(predict_batch_traced, model, options), params, sample_list(samples))


def jacobian(
    model: ModelDefinition,
    /,
    params: Mapping[str, Any],
    samples: Samples,
    *,
    device: Any = None,
    diff_method: str | None = "best",
    shots: int | None = None,
    seed: int | None = None,
) -> dict[str, dict[str, Any]]:
    """{output: {weight: derivatives}} of `predict_many`, by parameter shift and the chain rule."""
    return batch_jacobian(model, params, samples, measurer(device, shots, seed))


def cost(
    model: ModelDefinition, /, params: Mapping[str, Any], samples: Samples, *, derivatives: bool = False
) -> dict[str, int]:
    """The jobs, sweeps and circuits that `predict_many`, or `jacobian`, runs with shots. Nothing is run."""
    return batch_cost(model, params, samples, derivatives)


class TensorTemplate(Template):
    """A template that also takes Torch's tensors."""

    def angles(self, params: Mapping[str, Any], /, **inputs: Any) -> dict[str, Array]:
        angles = super().angles
        return accepting_tensors(lambda weights, sample: angles(weights, **sample), params, inputs)

    def outputs(self, params: Mapping[str, Any], expectations: Any, /, **inputs: Any) -> dict[str, Array]:
        outputs = super().outputs
        return accepting_tensors(
            lambda w, means, sample: outputs(w, means, **sample), params, expectations, inputs
        )


def quantum_function(gates: Sequence[Instruction]) -> Callable[[Mapping[str, Array]], None]:
    named = with_named_angles(gates)[0]

    def apply(angles: Mapping[str, Array]) -> None:
        for gate in named:
            values = tuple(angles[a] if isinstance(a, str) else a for a in gate.angles)
            to_pennylane([gate._replace(angles=values)])

    return apply


def measurer(device: Any = None, shots: int | None = None, seed: Any = None) -> Measurer:
    if device is None:
        return simulating(final_states, shot_count(shots), seed)
    require_kind("device", device, "what qml.device returns", "execute")
    refuse_seed(seed, "device")
    return partial(broadcast, device, shot_count(shots))


def default_shots(device: Any) -> int:
    """The shots for each circuit if none are given, or 0 for exact means."""
    return device.shots.total_shots or 0


def tape_gates(sweep: Sweep, is_fused: bool) -> list[Instruction]:
    return sweep.bound(0) if sweep.rows == 1 else fused_matrices(sweep) if is_fused else sweep.bound()


def final_states(sweep: Sweep) -> Array:
    tape = to_tape(tape_gates(sweep, is_fused=True), sweep.qubits, ()).copy(measurements=[qml.state()])
    states = qml.device("default.qubit", wires=sweep.qubits).execute(tape)
    return np.broadcast_to(states, (sweep.rows, 2**sweep.qubits))


def broadcast(device: Any, shots: int | None, sweeps: Sequence[Sweep]) -> list[Means]:
    """One tape for each sweep, with its rows as a batch, or several if their states would not fit."""
    # A transformed device, whose noise may follow the gates, is of a class from elsewhere.
    is_ideal = type(device).__module__.startswith(("pennylane.devices.default_qubit", "pennylane_lightning."))
    parts = [
        (k, p) for k, sweep in enumerate(sweeps) for _, p in pieces(sweep, device.name == "default.mixed")
    ]
    tapes = [on_device(to_tape(tape_gates(p, is_ideal), p.qubits, p.observables), device) for _, p in parts]
    results = qml.execute([tape.copy(shots=shots or device.shots) for tape in tapes], device)
    found: list[list[Array]] = [[] for _ in sweeps]
    for (k, part), tape, result in zip(parts, tapes, results, strict=True):
        values = observed(part.observables, result if len(tape.measurements) > 1 else [result])
        found[k].append(np.broadcast_to(np.stack(values, axis=-1), (part.rows, len(values))))
    return [Means(np.concatenate(rows)) for rows in found]


def on_device(tape: qml.tape.QuantumScript, device: Any) -> qml.tape.QuantumScript:
    if device.wires is None:
        return tape
    if len(device.wires) < len(tape.wires):
        raise ValueError(f"the circuit needs {len(tape.wires)} wires, and the device has {len(device.wires)}")
    return qml.map_wires(tape, dict(enumerate(device.wires)))[0][0]


class DeviceOptions(NamedTuple):
    device: Any
    diff_method: str | None
    shots: int | None
    seed: Any


def is_traced(value: Any) -> bool:
    """Whether an autodiff library is tracing any part of some weights or samples."""
    return has_leaf(value, is_tracer)


def is_tracer(leaf: Any) -> bool:
    """Whether autodiff is tracing this value. JAX's ordinary arrays do not count: NumPy can read them."""
    try:
        return namespace(leaf) is not np and np.asarray(leaf).dtype == object
    except (TypeError, ValueError):
        return True


def predict_one_traced(
    model: ModelDefinition, options: DeviceOptions, params: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """`predict_one`, with each circuit as a QNode if anything is traced, so that it can be differentiated."""
    if model.calls and not is_traced([params, inputs]):
        return predict_one(model, params, inputs, measurer(options.device, options.shots, options.seed))
    measure = partial(qnode_values, options)
    bound = BoundModel(model, params, inputs, call=calling_at_once(model, measure))
    return bound.outputs(measure(bound) if bound.observables else [])


def predict_batch_traced(
    model: ModelDefinition, options: DeviceOptions, params: Mapping[str, Any], samples: Samples
) -> dict[str, Any]:
    if not is_traced([params, samples]):
        return predict_batch(model, params, samples, measurer(options.device, options.shots, options.seed))
    # One generator serves all the samples, so that their shots are independent.
    options = options._replace(seed=None if options.seed is None else np.random.default_rng(options.seed))
    found = [predict_one_traced(model, options, params, sample) for sample in samples]
    return {name: padded_stack([outputs[name] for outputs in found]) for name in found[0]}


def padded_stack(values: Sequence[Array]) -> Array:
    """The values stacked, with zeros to pad any axis whose length varies."""
    shape = np.max([value.shape for value in values], axis=0).astype(int)

    def padded(value: Array) -> Array:
        for axis, length in enumerate(shape):
            if missing := length - value.shape[axis]:
                zeros = np.zeros((*value.shape[:axis], missing, *value.shape[axis + 1 :]))
                value = namespace(value).concatenate([value, zeros], axis)
        return value

    return array(list(map(padded, values)))


def qnode_values(options: DeviceOptions, bound: BoundCircuit) -> list[Array]:
    device, diff_method, shots, seed = options
    if device is None:
        refuse_wide_state(bound.qubits)
        device = qml.device("default.qubit", seed=seed)
    else:
        refuse_seed(seed, "device")
    is_exact = device.name in ("default.qubit", "default.mixed") and shots is None and not device.shots
    backpropagates = is_exact and diff_method in ("best", "backprop")
    gates = for_simulator(bound, backpropagates) if options.device is None else bound.gates
    matrices = (g for g in gates if g.name == "state" or len(g.wires) > WIDEST_SYNTHESIS)
    if (
        diff_method
        and not backpropagates
        and any(not g.is_rotation and is_traced(g.angles) for g in matrices)
    ):
        raise ValueError(
            "only backpropagation differentiates 'prepare', or an exact 'evolve' on more than "
            f"{WIDEST_SYNTHESIS} wires: use jacobian for 'prepare', and evolve(H, steps=4) for 'evolve'"
        )
    tape = on_device(to_tape(gates, bound.qubits, bound.observables, backpropagates), device)

    def quantum() -> list[Any]:
        for operation in tape.operations:
            qml.apply(operation)
        return [qml.apply(measurement) for measurement in tape.measurements]

    node = qml.QNode(quantum, device, diff_method=diff_method)
    results = (node if shots is None else qml.set_shots(node, shots=shot_count(shots)))()
    return observed(bound.observables, [from_torch(result) for result in results])
