"""The bounds for a program that another implementation evaluates, whose error is not known."""

import numpy as np

from generators import dtypes
from generators.case import Case
from oracles.compare import Expected

# Each element may be off by this part of itself, plus a tenth of this part of the output's
# largest element (or of 1), since a sum that cancels keeps the error of its terms.
TOLERANCE = {"float64": 1e-6, "float32": 5e-4, "float16": 2e-2, "bfloat16": 8e-2}


def least_tolerance(case: Case) -> float:
    """A result is only as exact as the narrowest float on the way to it."""
    names = [*(tensor.dtype for tensor in case.inputs), *case.program.conversions()]
    return max((TOLERANCE.get(name, 0) for name in names), default=0)


def slack(values: np.ndarray, tolerance: float) -> np.ndarray:
    size = np.where(np.isfinite(values), np.abs(values), 0)
    return np.asarray(tolerance * (size + size.max(initial=1) / 10))


def within_tolerance(reference: np.ndarray, least: float = 0) -> Expected:
    dtype = reference.dtype.name
    nominal = reference.astype(dtypes.working_dtype(dtype))
    dtype = dtypes.unpacked_dtype(dtype)
    if dtype not in TOLERANCE:
        return Expected.exactly(nominal, dtype)
    off = slack(nominal, max(TOLERANCE[dtype], least))
    return Expected(dtype, nominal, nominal - off, nominal + off, np.zeros(nominal.shape, bool))
