from textwrap import dedent

import pytest

import eqc
from eqc.train.claims import check_spec


def _load(text, **overrides):
    return eqc.loads("eqc 1\n" + dedent(text).strip("\n") + "\n", "spec.eqc", **overrides)


def _judge(text, advise=True, **overrides):
    model = _load(text, **overrides)
    report = check_spec(model.spec, advise=advise)
    lines = model.spec.source.text.splitlines()
    marked = {
        name: number
        for number, line in enumerate(lines, 1)
        for name in line.partition("# breaks ")[2].replace(",", " ").split()
    }
    expected = {name: (name not in marked, marked.get(name)) for name in model.program.symmetries}
    assert {name: (v.holds, v.line) for name, v in report.symmetries.items()} == expected, report
    return report


@pytest.fixture
def load():
    """A model from .eqc text without its first line."""
    return _load


@pytest.fixture
def judge():
    """Check .eqc text: each symmetry holds, unless a line is marked `# breaks NAME`, which must be blamed."""
    return _judge


@pytest.fixture
def both_ways():
    """Text with `<<right|wrong>>` choices must hold with the first, and else fail on the marked lines."""

    def run(text, **overrides):
        def chosen(side):
            head, *rest = text.split("<<")
            parts = (part.split(">>") for part in rest)
            return head + "".join(choice.split("|")[side] + tail for choice, tail in parts)

        right = _judge(chosen(0).replace("# breaks", "#"), **overrides)
        # Advice is slow and changes no verdict, so the faulty twin goes without.
        return right, _judge(chosen(1), advise=False, **overrides)

    return run
