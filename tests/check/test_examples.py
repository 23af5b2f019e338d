import pytest

import eqc
from eqc.frontend.load import examples

# The other QM9 specs are checked with their results.
NAMES = [name for name in examples() if name == "qm9_edu" or not name.startswith("qm9_")]


@pytest.mark.parametrize("name", NAMES)
def test_each_shipped_spec_has_its_symmetries(name):
    model = eqc.load(name, width=4, copies=2) if name == "property" else eqc.load(name)
    report = (eqc.load(name, depth=2) if model.program.constants.get("depth", 0) > 2 else model).check()
    failed = [symmetry for symmetry, verdict in report.symmetries.items() if not verdict.holds]
    assert failed == (["exchange"] if name == "water_untied" else []), report
