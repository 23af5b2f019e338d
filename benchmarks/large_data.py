"""The peak memory of an epoch of `eqc train` on a large generated file. It needs Linux.

`python -m benchmarks.large_data molecules 1000000` passes any further options on to that command.
"""

import random
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.timing import HEADING, Result, duration
from eqc.data.sources import find_data

ELEMENTS = {1: "CCNOF", 2: "CCNO", 3: "CCN", 4: "C"}
"""Those to draw from for an atom with this many bonds."""


def smiles(rng):
    """A chain of 8 or 9 atoms, with some double bonds and up to two rings."""
    size = rng.choice((8, 9))
    links = [*(rng.choice(("", "", "", "=")) for _ in range(size - 1)), ""]
    bonds = [len(link) + (k < size - 1) + (k and len(links[k - 1]) + 1) for k, link in enumerate(links)]
    closures = [""] * size
    for ring, first in enumerate(rng.sample(range(size - 2), 2), 1):
        ends = first, rng.randrange(first + 2, size)
        if all(bonds[k] < 4 for k in ends):
            for k in ends:
                bonds[k], closures[k] = bonds[k] + 1, f"{closures[k]}{ring}"
    atoms = (rng.choice(ELEMENTS[count]) for count in bonds)
    return "".join(map("".join, zip(atoms, closures, links, strict=True)))


def molecules(count):
    rng = random.Random(0)
    yield "id,smiles,gap\n"
    for k in range(count):
        text = smiles(rng)
        yield f"M{k},{text},{0.3 - 0.02 * text.count('=') + rng.gauss(0, 0.01):.5f}\n"


def frames(count):
    """The shipped cells of alloys, each shaken by 0.001 Å so that no two are duplicates."""
    rng, lines, cells = np.random.default_rng(0), find_data("eqc:alloy.extxyz").read_text().splitlines(), []
    while lines:
        (size, title, *atoms), lines = lines[: int(lines[0]) + 2], lines[int(lines[0]) + 2 :]
        layout = "".join(atom.split()[0] + " %.8f" * 6 + "\n" for atom in atoms)
        cells.append((f"{size}\n{title}\n{layout}", np.array([atom.split()[1:] for atom in atoms], float)))
    for k in range(count):
        layout, values = cells[k % len(cells)]
        yield layout % tuple((values + rng.normal(0, 0.001, values.shape)).flat)


KINDS = {
    "molecules": (molecules, "data.csv", ["qm9_edu", "--set", "depth=1"]),
    "frames": (frames, "data.extxyz", ["forcefield"]),
}


def held_bytes(process):
    """The proportional shares of it and its children, or if that is more, its own highest resident size."""
    with suppress(psutil.Error, OSError):  # One may have ended.
        peaks = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        children = process.children(recursive=True)
        shares = sum(each.memory_full_info().pss for each in (process, *children)) if children else 0
        return max([shares, *(1024 * int(peak) for peak in peaks)])
    return 0


def peak_bytes(command):
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, held_bytes(process))
            time.sleep(0.5)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return peak


def epoch(kind, count, *options):
    lines, name, spec = KINDS[kind]
    with tempfile.TemporaryDirectory() as folder:
        with (data := Path(folder, name)).open("w", encoding="utf-8") as file:
            file.writelines(lines(int(count)))
        given = ["--data", data, "-o", Path(folder, "run"), "--set", "train.epochs=1", "-q", *options]
        start = time.perf_counter()
        peak = peak_bytes([sys.executable, "-m", "eqc", "train", *spec, *given])
        work = f"An epoch of `{spec[0]}` on {int(count):,} {kind}"
        beside = f"a file of {data.stat().st_size / 1e6:.0f} MB"
        return Result(work, duration(time.perf_counter() - start), beside, f"{peak / 1e9:.2f} GB")


if __name__ == "__main__":
    print(HEADING, epoch(*sys.argv[1:]).line("memory"), sep="\n")
