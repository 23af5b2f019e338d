import numpy as np
import pytest

import eqc
from eqc.samples.retry import UndefinedError, until_defined

PROGRAM = eqc.loads("eqc 1; param w[20] = 3", "spec.eqc").program


def needing(condition):
    def attempt(kind, draw):
        if not condition(draw(PROGRAM, np.random.default_rng(0), 0)["w"]).all():
            raise UndefinedError(f"at '{kind}'")
        return kind

    return attempt


def test_the_widest_kind_of_weights_that_works_is_used():
    assert until_defined(needing(np.isfinite)) == ""
    assert until_defined(needing(lambda w: w > 0)) == "between 0 and 1"
    assert until_defined(needing(lambda w: w > 2)) == "near their initial values"


def test_if_none_works_the_first_error_is_raised():
    with pytest.raises(UndefinedError, match="at ''"):
        until_defined(needing(lambda w: w > 9))
