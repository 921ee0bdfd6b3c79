import pytest
from pydantic import ValidationError

from oracles.outcome import Outcome


@pytest.mark.parametrize(
    "fields", [{}, {"judged_by": ["numpy"]}, {"compared": 3}, {"checks": ["shapes"]}]
)
def test_a_pass_that_compared_nothing_cannot_be_built(fields):
    with pytest.raises(ValidationError, match="a pass must say"):
        Outcome(verdict="pass", **fields)
    with pytest.raises(ValidationError, match="a pass must say"):
        Outcome(verdict="inconclusive", **fields).but(verdict="pass")
