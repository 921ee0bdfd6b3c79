"""Known bugs as departures from the IR's meaning. One that predicts an output has caused it."""

from collections.abc import Sequence

import numpy as np

from generators import dtypes
from oracles.interpreter.machine import Semantics

TIMES_ZERO = "a product with the constant 0 is 0"


class _TimesZero(Semantics):
    def result(self, array: np.ndarray, constants: Sequence[float]) -> np.ndarray:
        is_folded = 0 in constants and dtypes.is_float(array.dtype.name)
        return np.where(np.isnan(array), 0, array).astype(array.dtype) if is_folded else array


QUIRKS: dict[str, Semantics] = {TIMES_ZERO: _TimesZero()}
