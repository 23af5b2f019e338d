"""`python -m benchmarks.device` writes the table of `make gpu`: eqc beside TensorCircuit-NG on one device."""

from importlib.metadata import version
from pathlib import Path

import click
import jax
import jax.numpy as jnp

import eqc
from benchmarks import inputs
from benchmarks.peers import qm9, tensor_networks, water
from benchmarks.steps import random_params, step_of, water_step
from benchmarks.timing import HEADING, race

PEER = "TensorCircuit-NG"


def on_arrays(name, **overrides):
    return eqc.load(name, **overrides).using(executor="arrays", method="statevector")


def on_device(step):
    """With its batch there already, as the peer's is."""
    arguments = jax.device_put(step.args)
    return lambda: step.func(*arguments)


def qm9_step(batch):
    model, (graphs, gap) = on_arrays("qm9_edu"), inputs.qm9_batch(batch)
    ours = step_of(model, [{"mol": graph} for graph in graphs], lambda out: jnp.mean((out["gap"] - gap) ** 2))
    peer = qm9.tensorcircuit(random_params(model), graphs, gap)
    return race(f"QM9 step, batch {len(gap):,}", on_device(ours), {PEER: peer})


def water_forces(batch):
    model, data = on_arrays("water"), inputs.water_batch(batch)
    peer = water.step(water.tensorcircuit(), random_params(model), *data)
    work = f"Water step with a force loss, batch {len(data[0]):,}"
    return race(work, on_device(water_step(model, *data)), {PEER: peer})


def ising(qubits):
    model = on_arrays("ising", n=qubits)
    ours = step_of(model, [{}], lambda out: out["energy"][0])
    peer = tensor_networks.ising(random_params(model), qubits)
    return race(f"`ising` step, {qubits} qubits", on_device(ours), {PEER: peer})


@click.command()
@click.option("--batch", default=4096, show_default=True)
@click.option("--qubits", default=26, show_default=True)
@click.option("-o", "--output", type=Path, default="build/gpu.md", show_default=True)
def main(batch, qubits, output):
    """Each row is written as it is measured, so that one that runs out of memory costs no other."""
    device = jax.devices()[0]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "tensorcircuit-ng"))
    lines = [f"{device.device_kind} ({device.platform}), float64. {libraries}.\n\n{HEADING}"]
    output.parent.mkdir(parents=True, exist_ok=True)
    for row, measure, size in (
        ("qm9", qm9_step, batch),
        ("forces", water_forces, batch),
        ("ising", ising, qubits),
    ):
        lines.append(measure(size).line(row))
        output.write_text("\n".join([*lines, ""]), encoding="utf-8")
    click.echo("\n".join([*lines, f"\nwrote {output}"]))


if __name__ == "__main__":
    main()
