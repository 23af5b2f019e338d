"""The JSON Schema and the gate table are current, and say the truth."""

import json
import re
from functools import reduce
from importlib.resources import files
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML
from scipy.linalg import expm

from eqc.cli.main import main
from eqc.frontend.load import examples
from eqc.ir.gates import GATES
from eqc.portable.paulis import letters_matrix

SCHEMA = files("eqc.grammars").joinpath("eqc.schema.json").read_text(encoding="utf-8")
GATE_TABLE = (Path(__file__).parents[2] / "docs" / "gates.md").read_text(encoding="utf-8")
VALIDATOR = jsonschema.Draft7Validator(json.loads(SCHEMA))


def test_the_schema_is_current():
    assert CliRunner().invoke(main, ["schema"]).stdout == SCHEMA, "run: eqc schema > grammars/eqc.schema.json"
    VALIDATOR.check_schema(VALIDATOR.schema)


def test_the_gate_table_is_current():
    assert CliRunner().invoke(main, ["gates"]).stdout == GATE_TABLE, "run: eqc gates > docs/gates.md"


@pytest.mark.parametrize("name", [name for name, path in examples().items() if path.suffix != ".eqc"])
def test_every_shipped_spec_fits_the_schema(name):
    VALIDATOR.validate(YAML(typ="safe").load(examples()[name]))


@pytest.mark.parametrize(
    ("entries", "is_valid"),
    [
        (
            {"extends": "water", "symmetry": {"exchange": None}, "train": {"epochs": None}, "params": None},
            True,
        ),
        ({"inputs": {"g": {"nodes": {"k": "0..2"}}, "x": [1, 2]}}, True),
        ({"circiut": []}, False),
        ({"eqc": 2}, False),
        ({"train": {"optimiser": "adan"}}, False),
        ({"train": {"epochs": -1}}, False),
        ({"symmetry": {"flip": {"generator": []}}}, False),
    ],
)
def test_the_schema_tells_right_from_wrong(entries, is_valid):
    assert VALIDATOR.is_valid({"eqc": 1} | entries) == is_valid


@pytest.mark.parametrize("name", [name for name, gate in GATES.items() if "v" not in gate.parameters])
def test_a_gate_is_what_its_row_says(name):
    gate, row = (
        GATES[name],
        next(line for line in GATE_TABLE.splitlines() if re.match(rf"\| `{name}\b", line)),
    )
    angles = dict(zip(gate.parameters, (0.3, -1.1, 0.8), strict=False))
    turns = [
        expm(
            -0.5j
            * int(sign + (times or "1"))
            * {"π": np.pi, **angles}[symbol]
            / int(over or 1)
            * letters_matrix(word)
        )
        for word, sign, times, symbol, over in re.findall(r"`([IXYZ]+)\((-?)(\d*)(\w)/?(\d*)\)`", row)
    ]
    product = reduce(lambda done, turn: turn @ done, turns)
    np.testing.assert_allclose(product, gate.matrix(np.array(list(angles.values()))), rtol=0, atol=1e-14)
