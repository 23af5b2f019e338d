"""Any text gives a model or a diagnostic. EQC_FUZZ sets the number of mutants."""

import os
import random
import re

import pytest

import eqc
from eqc.frontend.load import examples

SOURCES = [*examples().values(), examples()["water"].with_suffix(".eqc")]
TOKEN = re.compile(r"\w+|\s+|.", re.DOTALL)
ODD = [
    "0",
    "-1",
    "1e308",
    "2.5",
    "[]",
    "{}",
    "()",
    "null",
    "true",
    '"',
    "&a",
    "*a",
    "!",
    "|",
    "?",
    "\t",
    "\0",
    "é",
]
ODD += [
    "..",
    "**",
    " if ",
    " in ",
    " for i in ",
    "I",
    "pi",
    "len",
    "pairs",
    "onehot",
    "\n",
    ":",
    ",",
    "9" * 30,
]


def mutant(text, rng):
    tokens = TOKEN.findall(re.sub("#.*", "", text))
    words = [k for k, token in enumerate(tokens) if token[0].isalnum()]
    for _ in range(rng.choice([1, 1, 2, 3])):
        kind, at = rng.random(), rng.randrange(len(tokens))
        if kind < 0.55:
            tokens[rng.choice(words)] = tokens[rng.choice(words)]
        elif kind < 0.7:
            tokens[rng.choice(words)] = rng.choice(ODD)
        else:
            tokens[at] = rng.choice(["", tokens[at] * 2, tokens[at] + rng.choice(ODD), rng.choice(tokens)])
    return "".join(tokens)


def test_mutants_of_the_examples():
    loaded = refused = 0
    for seed in range(int(os.environ.get("EQC_FUZZ", "400"))):
        rng = random.Random(seed)
        source = rng.choice(SOURCES)
        text = mutant(source.read_text(encoding="utf-8"), rng)
        try:
            eqc.loads(text, source.name)
            loaded += 1
        except eqc.EqcError as error:
            assert str(error).startswith("error: ")
            refused += 1
        except Exception as error:
            pytest.fail(f"seed {seed} gave {error!r} on\n{text}")
    assert loaded and refused
