"""Write the small labelled data sets of the published models into specs/data.

Usage: python recipes/tasks.py [FOLDER]. Every label is computed exactly: by the rules of the game, by brute
force, by diagonalisation, or from how the sample was made.
"""

import csv
import gzip
import json
import sys
from collections.abc import Iterator
from functools import reduce
from itertools import combinations, permutations, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import connected_components
from scipy.spatial.transform import Rotation

Record = dict[str, Any]
X, Y, Z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
LINES = np.array([[0, 1, 2], [3, 4, 5], [6, 7, 8], [0, 3, 6], [1, 4, 7], [2, 5, 8], [0, 4, 8], [2, 4, 6]])


def on(qubits: int, factors: dict[int, np.ndarray]) -> np.ndarray:
    return reduce(np.kron, [factors.get(wire, np.eye(2)) for wire in range(qubits)])


def part(index: int) -> str:
    """Three in five for training, in blocks of six so that alternating classes stay balanced."""
    return ("train", "train", "train", "validation", "test")[index // 6 % 5]


def tictactoe(rng: Generator) -> Iterator[Record]:
    """One board per symmetry class, so that no test board is a rotated or mirrored training board."""
    boards: dict[str, list[tuple[int, ...]]] = {"cross": [], "circle": [], "draw": []}
    for board in product((-1, 0, 1), repeat=9):
        grid, sums = np.reshape(board, (3, 3)), np.array(board)[LINES].sum(axis=1)
        images = [tuple(np.rot90(side, k).flat) for side in (grid, grid.T) for k in range(4)]
        cross, circle = 3 in sums, -3 in sums
        legal = sum(board) in (0, 1) and not (cross and sum(board) == 0) and not (circle and sum(board) == 1)
        if legal and board == min(images):
            boards["cross" if cross else "circle" if circle else "draw"].append(images[rng.integers(8)])
    for winner, found in boards.items():
        for k, index in enumerate(rng.permutation(len(found))[: len(boards["cross"])]):
            cells = {f"board_{c}": int(mark) for c, mark in enumerate(found[index])}
            yield {**cells, "winner": winner, "split": part(6 * k)}


def tour_length(distance: np.ndarray, tour: list[int]) -> float:
    return float(distance[tour, np.roll(tour, 1)].sum())


def best_tour(distance: np.ndarray) -> list[int]:
    tours = ([0, *rest] for rest in permutations(range(1, len(distance))))
    return min(tours, key=lambda tour: tour_length(distance, tour))


def random_cities(rng: Generator, count: int) -> np.ndarray:
    points = rng.random((count, 2))
    return np.linalg.norm(points[:, None] - points, axis=-1).round(4)


def free_cities(visited: list[int], count: int) -> list[float]:
    return [0.0 if city in visited else 3.1416 for city in range(count)]


def tsp(rng: Generator) -> Iterator[Record]:
    """Each move along the shortest tour, as a matrix with a one from the current city to the next."""
    for k in range(150):
        distance = random_cities(rng, 6)
        tour = best_tour(distance)
        for step in range(2, 5):
            move = np.zeros((6, 6), int)
            move[tour[step - 1], tour[step]] = 1
            yield {"distance": distance, "free": free_cities(tour[:step], 6), "value": move, "split": part(k)}


def cycles(rng: Generator) -> Iterator[Record]:
    """Every graph of one cycle or two. The test graphs have a size that is never trained on."""
    for size in range(6, 11):
        halves = [(first, size - first) for first in range(3, size // 2 + 1)]
        for lengths in [*halves, *[(size,)] * len(halves)]:
            rings = np.split(rng.permutation(size), np.cumsum(lengths)[:-1])
            edges = [
                {"source": a, "target": b}
                for ring in rings
                for a, b in zip(ring, np.roll(ring, 1), strict=True)
            ]
            graph = {"nodes": [{}] * size, "edges": edges}
            yield {
                "graph": graph,
                "two": len(lengths) - 1,
                "split": "test" if size == 8 else "train",
            }


def weighted_graph(rng: Generator) -> Iterator[Record]:
    for k in range(150):
        size = int(rng.integers(3, 7))
        weights = {
            ends: round(rng.random(), 3) for ends in combinations(range(size), 2) if rng.random() < 0.6
        }
        coupling = sum(weight * on(size, {a: Z, b: Z}) for (a, b), weight in weights.items())
        energy = np.linalg.eigvalsh(coupling - sum(on(size, {v: X}) for v in range(size)))[0]
        edges = [{"source": a, "target": b, "weight": weight} for (a, b), weight in weights.items()]
        yield {"graph": {"nodes": [{}] * size, "edges": edges}, "energy": energy, "split": part(k)}


def graph_state(rng: Generator) -> Iterator[Record]:
    """Graphs on 6 nodes, alternately connected and not, no two of them isomorphic."""
    bits = np.array(list(product((0, 1), repeat=6)))
    orders, seen = np.array(list(permutations(range(6)))), set()
    while len(seen) < 84:
        upper = np.triu(rng.random((6, 6)) < rng.uniform(0.1, 0.7), 1)
        adjacency = upper | upper.T
        shape = min(map(bytes, adjacency[orders[:, :, None], orders[:, None, :]]))
        connected = connected_components(adjacency)[0] == 1
        if shape not in seen and connected == len(seen) % 2:
            psi = (-1.0) ** np.einsum("si,ij,sj->s", bits, upper, bits) / 8
            yield {"psi": psi, "connected": int(connected), "split": part(3 * len(seen))}
            seen.add(shape)


def su2_qcnn(rng: Generator) -> Iterator[Record]:
    """Ground states of a ring of 8 spins whose odd bonds are `ratio` times as strong as the even ones."""
    bonds = [sum(on(8, {i: pauli, (i + 1) % 8: pauli}) for pauli in (X, Y, Z)).real for i in range(8)]
    for k in range(60):
        ratio = rng.uniform(0, 1) + k % 2
        psi = np.linalg.eigh(sum(bonds[::2]) + ratio * sum(bonds[1::2]))[1][:, 0]
        yield {"psi": psi.round(9), "topological": k % 2, "split": part(k)}


def images(rng: Generator) -> Iterator[Record]:
    pixels = np.stack(np.mgrid[:8, :8], axis=-1)
    for k in range(300):
        offset, angle = pixels - rng.uniform(2.5, 4.5, size=2), rng.uniform(0, np.pi)
        ring = np.linalg.norm(offset, axis=-1) - rng.uniform(1.5, 3)
        away = ring if k % 2 else offset @ [np.cos(angle), np.sin(angle)]
        image = np.exp(-(away**2)) + 0.1 * rng.random((8, 8))
        yield {"image": image.round(2), "ring": k % 2, "split": part(k)}


def polar_images(rng: Generator) -> Iterator[Record]:
    """Outlines with two or three lobes, on 4 rings of 8 points. Only those for training are not turned."""
    radius, angle = np.linspace(0.25, 1, 4)[:, None], np.arange(8) * np.pi / 4
    for k in range(300):
        turn = 0 if part(k) == "train" else rng.uniform(0, 2 * np.pi)
        lobes = np.cos((2 + k % 2) * (angle - turn))
        outline = rng.uniform(0.5, 0.75) + rng.uniform(0.15, 0.3) * lobes
        image = np.exp(-(((radius - outline) / 0.2) ** 2)) + 0.2 * rng.random((4, 8))
        yield {"image": image.round(2), "three": k % 2, "split": part(k)}


def kernel(rng: Generator) -> Iterator[Record]:
    """Pairs of loops of four phases. A loop's flux, their alternating sum, is near 0 or near π."""

    def loop(flux: float) -> np.ndarray:
        phases = rng.uniform(-np.pi, np.pi, 4)
        phases[0] = flux + rng.normal(0, 0.2) + phases[1] - phases[2] + phases[3]
        return ((phases + np.pi) % (2 * np.pi) - np.pi).round(3)

    for k in range(200):
        flux = np.pi * rng.integers(2)
        yield {"x": loop(flux), "y": loop(flux + np.pi * (1 - k % 2)), "same": k % 2, "split": part(k)}


def hamming_weight(rng: Generator) -> Iterator[Record]:
    for k in range(300):
        x, y = rng.uniform(-1, 1, size=2).round(3)
        sector = ("east", "north", "south")[round(np.arctan2(y, x) / (2 * np.pi / 3)) % 3]
        yield {"point_0": x, "point_1": y, "logits": sector, "split": part(k)}


def point_cloud(rng: Generator) -> Iterator[Record]:
    for k in range(150):
        points = rng.normal(size=(4, 3)) * ([1, 0.15, 0.15] if k % 2 else 1)
        points = Rotation.random(rng=rng).apply(points) * rng.uniform(0.5, 2) + rng.normal(size=3)
        yield {"x": points.round(3), "line": k % 2, "split": part(k)}


def dna(rng: Generator) -> Iterator[Record]:
    """Reads with and without GAT on either strand, alternating. No read is another's reverse complement."""
    seen: set[str] = set()
    while len(seen) < 600:
        read = "".join(rng.choice(list("ACGT"), 7))
        strands = (read, read[::-1].translate(str.maketrans("ACGT", "TGCA")))
        motif = any("GAT" in strand for strand in strands)
        if min(strands) not in seen and motif == len(seen) % 2:
            yield {"read": read, "motif": int(motif), "split": part(len(seen))}
            seen.add(min(strands))


def z2_gauge(_: Generator) -> Iterator[Record]:
    """Couplings without labels: the model minimises its own energy."""
    for k in range(17):
        yield {"coupling": k / 16, "split": "validation" if k % 4 == 2 else "train"}


def write(path: Path, records: list[Record]) -> None:
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(records[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(records)
    elif path.suffix == ".npz":
        np.savez_compressed(
            path, **{key: np.array([record[key] for record in records]) for key in records[0]}
        )
    else:
        text = "".join(json.dumps(record, default=lambda array: array.tolist()) + "\n" for record in records)
        path.write_bytes(gzip.compress(text.encode(), mtime=0) if path.suffix == ".gz" else text.encode())


TASKS = {
    "tictactoe.csv": tictactoe,
    "tsp.npz": tsp,
    "cycles.jsonl": cycles,
    "weighted_graph.jsonl.gz": weighted_graph,
    "graph_state.npz": graph_state,
    "su2_qcnn.npz": su2_qcnn,
    "images.npz": images,
    "polar_images.npz": polar_images,
    "kernel.npz": kernel,
    "hamming_weight.csv": hamming_weight,
    "point_cloud.npz": point_cloud,
    "dna.csv": dna,
    "z2_gauge.csv": z2_gauge,
}


def make(name: str) -> list[Record]:
    return list(TASKS[name](np.random.default_rng(2)))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "specs" / "data"
    for name in TASKS:
        write(folder / name, make(name))
