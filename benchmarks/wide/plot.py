"""Step time against qubits, with a panel for each spec."""

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

_COLUMNS = 3


def draw(points, path):
    rows = -(-len(points) // _COLUMNS)
    figure = Figure(figsize=(3.4 * _COLUMNS, 2.9 * rows), layout="constrained")
    for place, (name, own) in enumerate(points.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, place, title=name, xscale="log", yscale="log")
        own = sorted(own, key=lambda point: point.qubits)
        axes.plot([p.qubits for p in own], [1e3 * p.seconds for p in own], "o-", color="black", label="eqc")
        for peer in dict.fromkeys(peer for point in own for peer in point.peers):
            timed = [point for point in own if peer in point.peers]
            axes.plot([p.qubits for p in timed], [1e3 * p.peers[peer] for p in timed], "s--", label=peer)
        axes.set(xlabel="qubits", ylabel="ms for a step")
        axes.set_xticks([p.qubits for p in own], [str(p.qubits) for p in own])
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend(fontsize="small", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "eqc"}):
        figure.savefig(path, metadata={"Date": None})
