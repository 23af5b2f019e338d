"""The plots that go with qm9_tables.py: training curves, errors and learned encodings."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from qm9_paper import BY_AROMATICITY, TABLES

import eqc
from eqc.api.model import Run
from eqc.data.dataset import Dataset
from eqc.ir.program import PRESENT

MSE_UNIT, MAE_UNIT = 1e-4, 1e-2

_DPI = 80
_ELEMENTS = {4: ("C", "0.25"), 5: ("N", "C0"), 6: ("O", "C3"), 7: ("F", "C2")}
_ENCODERS = {
    "network_hydrogens": ("Angle network: element, hydrogens", ("hydrogens",)),
    "network_bonding": ("Angle network: element, aromaticity, hybridisation", ("aromatic", "hybridisation")),
}
# A trained model cut short after its encoding, and measured there.
_PROBE = """
eqc: 1
extends: qm9_angles
circuit:
  - atoms()
outputs:
  gap: null
  bloch[3]: sum([expval(X(q[v])), expval(Y(q[v])), expval(Z(q[v]))] for v in mol.nodes)
"""


def validation_curve(run: Run) -> np.ndarray:
    """Rows of epoch and validation MSE. The history has the loss on scaled targets, which is a multiple."""
    kept = run.metrics["validation"]
    scale = kept["gap"]["mse"] / kept["loss"] / MSE_UNIT
    checked = (record for record in run.history if record.step and record.validation_loss is not None)
    return np.array([(record.step, scale * record.validation_loss) for record in checked])


def plot_curves(runs: Mapping[str, list[Run]], path: Path) -> None:
    figure = Figure(figsize=(15, 7), layout="constrained")
    for axes, (title, labels) in zip(figure.subplots(2, 4).flat, TABLES.items(), strict=True):
        for key, label in labels.items():
            if runs[key]:
                epochs, losses = np.transpose([validation_curve(run) for run in runs[key]])
                (line,) = axes.plot(epochs[:, 0], losses.mean(axis=1), label=label)
                axes.fill_between(
                    epochs[:, 0],
                    losses.min(axis=1),
                    losses.max(axis=1),
                    color=line.get_color(),
                    alpha=0.15,
                    lw=0,
                )
        axes.set(title=title, ylim=(0, 16))
        if axes.lines:
            axes.legend(fontsize=7, loc="best", ncols=1 + len(labels) // 8)
    figure.supxlabel("Epoch")
    figure.supylabel("Validation MSE (10⁻⁴ Ha²): mean and range over seeds")
    figure.savefig(path, dpi=_DPI)


def plot_errors(errors: Mapping[str, list[np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, edges = figure.subplots(), np.linspace(0, 8, 17)
    for key, seeds in errors.items():
        if seeds:
            pooled = np.minimum(np.concatenate(seeds) / MAE_UNIT, edges[-1])
            axes.stairs(
                np.histogram(pooled, edges)[0] / len(pooled), edges, label=BY_AROMATICITY[key][0], lw=1.5
            )
    axes.set(
        xlabel="Absolute error (10⁻² Ha); the last bin has all that are larger",
        ylabel="Share of test molecules",
    )
    if axes.patches:
        axes.legend()
    figure.savefig(path, dpi=_DPI)


def encoded_states(run: Run, atoms: list[dict[str, int]]) -> np.ndarray:
    """The Bloch vector that a trained angle network gives each atom."""
    probe = eqc.loads(_PROBE, encoding=run.model.program.constants["encoding"])
    batch = probe.batch([{"mol": {"nodes": [atom], "edges": []}} for atom in atoms])
    return np.asarray(probe.apply(run.params, batch)["bloch"])


def plot_encodings(runs: Mapping[str, list[Run]], dataset: Dataset, path: Path) -> None:
    """For each angle network, the seed that validates best, on each kind of atom in the data."""
    figure = Figure(figsize=(13, 5), layout="constrained")
    nodes = dataset.batch["mol"]["nodes"]
    names = [name for name in nodes if name != PRESENT]
    kinds = np.unique(np.stack([nodes[name][nodes[PRESENT]] for name in names], axis=1), axis=0)
    panels = figure.subplots(1, len(_ENCODERS), subplot_kw={"projection": "3d"})
    for axes, (key, (title, features)) in zip(panels, _ENCODERS.items(), strict=True):
        _draw_sphere(axes, title)
        if runs[key]:
            every = (dict(zip(names, kind.tolist(), strict=True)) for kind in kinds)
            atoms = {_name(atom, features): atom for atom in every}
            best = min(runs[key], key=lambda run: run.metrics["validation"]["loss"])
            states = encoded_states(best, list(atoms.values()))
            for (name, atom), state in zip(atoms.items(), states, strict=True):
                colour = _ELEMENTS[atom["outer_electrons"]][1]
                marker = "os^Dv"[atom[features[-1]]]
                fill = "white" if "aromatic" in features and atom["aromatic"] else colour
                axes.plot(*np.outer(state, [0, 1]), color=colour, lw=0.5, alpha=0.5)
                axes.plot(*state[:, None], marker, color=colour, markerfacecolor=fill, label=name)
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
    figure.savefig(path, dpi=_DPI)


def _name(atom: Mapping[str, int], features: tuple[str, ...]) -> str:
    element = _ELEMENTS[atom["outer_electrons"]][0]
    if "hydrogens" in features:
        return element + ("", "H", "H₂", "H₃", "H₄")[atom["hydrogens"]]
    return f"{element} {('sp', 'sp²', 'sp³')[atom['hybridisation'] - 1]}" + " aromatic" * atom["aromatic"]


def _draw_sphere(axes: Axes, title: str) -> None:
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 49), np.linspace(0, np.pi, 25))
    surface = np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)
    axes.plot_wireframe(*surface, rstride=4, cstride=6, color="0.85", lw=0.6)
    for label, point in {
        "|0⟩": (0, 0, 1.15),
        "|1⟩": (0, 0, -1.25),
        "x": (1.2, 0, 0),
        "y": (0, 1.2, 0),
    }.items():
        axes.text(*point, label, ha="center")
    axes.view_init(elev=15, azim=30)
    axes.set_box_aspect((1, 1, 1), zoom=1.35)
    axes.set_title(title)
    axes.set_axis_off()
