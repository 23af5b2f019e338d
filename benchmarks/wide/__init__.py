"""Specs that are too wide for a state vector, each at several sizes, beside the peers that suit it.

Each spec has a function that yields a `frame.Point` for each size, and is listed here. Its module is imported
only when it runs. `plot` draws the points.
"""

from pathlib import Path
from pkgutil import resolve_name

from benchmarks.wide.plot import draw

SPECS = {
    "ring": "benchmarks.wide.cones:ring",
    "torus": "benchmarks.wide.cones:torus",
    "drugs": "benchmarks.wide.network:drugs",
    "hamming": "benchmarks.wide.subspaces:hamming",
    "dicke": "benchmarks.wide.subspaces:dicke",
    "fermions": "benchmarks.wide.subspaces:fermions",
}
PLOT = Path(__file__).parents[2] / "docs" / "wide.svg"


def one(name):
    for point in resolve_name(SPECS[name])():
        yield point.result()


def every():
    """All the specs, and the plot of docs/performance.md."""
    points = {name: [] for name in SPECS}
    for name, function in SPECS.items():
        for point in resolve_name(function)():
            points[name].append(point)
            yield point.result()
    draw(points, PLOT)
