"""A reproducer holds outputs to the bounds that made the finding."""

import numpy as np
import pytest

from oracles.compare import Expected
from triage.reports.literals import CHECK, Literals


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1e300, "float64"), (1e-300, "float64"), (3.0, "float64"), (1e38, "float32"), (3, "float16")],
)
def test_a_bound_is_kept_at_any_magnitude(value, dtype):
    expected = Expected.of(np.array([value], dtype)).widened(np.array([value / 100]))
    assert expected.stored_width == pytest.approx(value / 100, rel=1e-3, abs=0)
    exec(CHECK, names := {"np": np})
    bounds = [eval(Literals().expected(expected), names)]
    names["check"]([np.array([value * 1.005], dtype)], bounds)
    with pytest.raises(AssertionError, match="mismatch"):
        names["check"]([np.array([value * 1.02], dtype)], bounds)
