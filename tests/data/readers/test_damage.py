"""However a file is damaged, reading it gives a Dataset or a diagnostic."""

import io
import json
import os
import random

import numpy as np
import pytest
from rdkit import Chem

from eqc.data.audit import audit
from eqc.data.load import load_dataset
from eqc.data.sources import find_data
from eqc.data.write import write_predictions
from eqc.diagnostics import EqcError

TRIALS = int(os.environ.get("EQC_FUZZ_TRIALS", 100))
PIECES = [*(bytes([c]) for c in b"\n ,;\"'#=[]{}:-.09eC\\\0"), b"", b"nan", b"null", b"[]", b"{}", b"9" * 30]


def archive():
    np.savez(buffer := io.BytesIO(), R=np.eye(3)[None], Z=[8, 1, 1], E=[1.0], F=np.zeros((1, 3, 3)))
    return buffer.getvalue()


GRAPH = {
    "nodes": [{"id": k, "outer_electrons": 4, "hydrogens": 3} for k in range(2)],
    "edges": [{"source": 0, "target": 1, "bond": "single"}],
    "gap": 0.5,
}
FILES = {
    "a.csv": b'name,smiles,gap (eV),split\n"a,b",CCO,0.25,train\nc,c1ccccc1,1.5,test\n',
    "a.smi": b"smiles gap\nCCO 1\nC#N 2\n",
    "a.sdf": (Chem.MolToMolBlock(Chem.MolFromSmiles("CO")) + "> <gap>\n1\n\n$$$$\n").encode() * 2,
    "a.jsonl": (json.dumps(GRAPH) + "\n").encode() * 2,
    "a.json": json.dumps([GRAPH, GRAPH]).encode(),
    "a.xyz": b"".join(find_data("eqc:water.extxyz").read_bytes().splitlines(keepends=True)[:10]),
    "a.npz": archive(),
}


@pytest.mark.parametrize("name", FILES)
def test_damage_is_read_or_refused(water, qm9, file, tmp_path, name):
    spec, output = (water, "out.xyz") if name.endswith("z") else (qm9, "out.csv")
    rng, refused = random.Random(0), 0
    for _ in range(TRIALS):
        content = bytearray(FILES[name])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            content[at : at + rng.choice([0, 1, 1, 1, 3, 12])] = rng.choice(PIECES)
        try:
            dataset = load_dataset(spec, file(name, bytes(content)), skip_invalid=True)
        except EqcError:
            refused += 1
            continue
        assert not any(np.isinf(labels).any() for labels in dataset.targets.values())
        audit(spec, dataset)
        write_predictions(spec, dataset, tmp_path / output, dict.fromkeys(spec.program.outputs, dataset.rows))
    assert 0 < refused < TRIALS
