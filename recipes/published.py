"""Train each published model on its task, and score it against the known answer.

Usage: python recipes/published.py [NAME ...] [--runs FOLDER] [--seeds N] [--untrained].
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import eigsh
from tasks import X, Y, Z, best_tour, free_cities, on, random_cities, tour_length

import eqc

CITIES, TOURS = 6, 200


def ising(run: eqc.Run) -> tuple[float, str]:
    terms = [on(8, {i: Z, (i + 1) % 8: Z}) + on(8, {i: X}) for i in range(8)]
    return _above_ground(run, -sum(terms))


def heisenberg(run: eqc.Run) -> tuple[float, str]:
    terms = [on(8, {i: pauli, (i + 1) % 8: pauli}) for i in range(8) for pauli in (X, Y, Z)]
    return _above_ground(run, sum(terms) / 4)


def uccsd(run: eqc.Run) -> tuple[float, str]:
    """In a minimal basis, the ground state mixes only the two closed shells."""
    shells = np.diag([2 * -1.2524636 + 0.6744888, 2 * -0.4759487 + 0.6973938])
    return _above_ground(run, shells + 0.1812888 * X.real + 0.713754 * np.eye(2))


def kernel(run: eqc.Run) -> tuple[float, str]:
    """Two loops count as alike if their fidelity is above one half."""
    data = np.load(Path(__file__).parents[1] / "specs" / "data" / "kernel.npz")
    x, y, same = (data[key][data["split"] == "test"] for key in ("x", "y", "same"))
    fidelity = run.predict([{"x": a, "y": b} for a, b in zip(x, y, strict=True)])["same"]
    return float(np.mean((fidelity > 0.5) == same)), "test accuracy on pairs"


def _above_ground(run: eqc.Run, hamiltonian: np.ndarray) -> tuple[float, str]:
    exact = np.linalg.eigvalsh(hamiltonian)[0]
    return float(run.predict([{}])["energy"][0] - exact), f"energy above the exact {exact:.4f}"


def tsp(run: eqc.Run) -> tuple[float, str]:
    """Follow the model's best move from city to city, on maps that it has not seen."""
    rng = np.random.default_rng(1)
    maps = [random_cities(rng, CITIES) for _ in range(TOURS)]
    shortest = np.array([tour_length(distance, best_tour(distance)) for distance in maps])

    def ratio(values_of) -> float:
        tours = [[0] for _ in maps]
        for _ in range(CITIES - 1):
            samples = [
                {"distance": d, "free": free_cities(t, CITIES)} for d, t in zip(maps, tours, strict=True)
            ]
            for tour, values in zip(tours, values_of(samples), strict=True):
                tour.append(max(set(range(CITIES)) - set(tour), key=values[tour[-1]].__getitem__))
        return float(np.mean([tour_length(d, tour) for d, tour in zip(maps, tours, strict=True)] / shortest))

    nearest = ratio(lambda samples: [-sample["distance"] for sample in samples])
    learned = ratio(lambda samples: run.predict(samples)["value"])
    return learned, f"tour length over the shortest (nearest neighbour: {nearest:.3f})"


def weighted_graph(run: eqc.Run) -> tuple[float, str]:
    return run.metrics["test"]["energy"]["mae"], "test MAE against exact diagonalisation"


def z2_gauge(run: eqc.Run) -> tuple[float, str]:
    """At couplings that were not trained on. The ground state has no charges, so no sector need be chosen."""
    states, links = np.arange(2**12), 1 << np.arange(12).reshape(2, 3, 2)
    right, down = links[..., 0], links[..., 1]
    plaquettes = right + np.roll(down, -1, axis=1) + np.roll(right, -1, axis=0) + down
    magnetic = diags_array(sum((-1.0) ** np.bitwise_count(states & mask) for mask in plaquettes.flat))
    electric = sum(csr_array((np.ones(len(states)), (states, states ^ link))) for link in links.flat)
    couplings = np.linspace(0.05, 0.95, 7) + 0.01
    exact = [-eigsh(g * magnetic + (1 - g) * electric, 1, which="LA")[0][0] for g in couplings]
    learned = run.predict([{"coupling": g} for g in couplings])["energy"]
    return float(np.max(1 - learned / exact)), "largest relative error against exact diagonalisation"


def classifier(run: eqc.Run) -> tuple[float, str]:
    (scores,) = (entry for entry in run.metrics["test"].values() if isinstance(entry, dict))
    return scores["accuracy"], "test accuracy"


SCORES = {
    "tictactoe": classifier,
    "tsp": tsp,
    "ising": ising,
    "heisenberg": heisenberg,
    "cycles": classifier,
    "weighted_graph": weighted_graph,
    "graph_state": classifier,
    "su2_qcnn": classifier,
    "images": classifier,
    "hamming_weight": classifier,
    "point_cloud": classifier,
    "dna": classifier,
    "z2_gauge": z2_gauge,
    "kernel": kernel,
    "qcnn": classifier,
    "polar_images": classifier,
    "uccsd": uccsd,
}


def trained(name: str, seed: int, folder: Path) -> eqc.Run:
    path = folder / f"{name}-{seed}"
    return eqc.load(name, **{"train.seed": seed}).train(output=path, resume=path.exists())


def untrained(name: str, seed: int, _: Path) -> eqc.Run:
    return eqc.load(name, **{"train.seed": seed, "train.epochs": 0, "train.refine": 0}).train(progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SCORES))
    parser.add_argument("--runs", type=Path, default=Path("runs/published"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--untrained", action="store_true", help="score the initial weights, as a baseline")
    options = parser.parse_args()
    print("| Spec | Weights | Score | Each seed |\n|---|---|---|---|")
    for name in options.names:
        run_of = untrained if options.untrained else trained
        runs = [run_of(name, seed, options.runs) for seed in range(options.seeds)]
        values, meanings = zip(*map(SCORES[name], runs), strict=True)
        each = ", ".join(f"{value:.4g}" for value in values)
        print(f"| `{name}` | {runs[0].metrics['weights']} | {meanings[0]} | {each} |", flush=True)
