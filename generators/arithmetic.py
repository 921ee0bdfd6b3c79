"""The arithmetic that a program's meaning is evaluated in."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from generators import dtypes
from generators.dtypes import Array, ArrayModule

# Numbers, in rising order, the stretches of the real line on which a function is continuous.
Pieces = Callable[[Array], Array]


class Undefined(Exception):
    """The program has no meaning on these inputs: shapes do not fit, or C leaves it undefined."""


class Value(NamedTuple):
    """A tensor of `dtype`, held in an array of that dtype's working type."""

    array: Array
    dtype: str

    @classmethod
    def of(cls, array: np.ndarray, xp: ArrayModule = np) -> "Value":
        dtype = array.dtype.name
        return cls(xp.asarray(array.astype(dtypes.working_dtype(dtype))), dtype)


class Arithmetic:
    """Correctly rounded steps. The oracles subclass it to try what else a GPU may compute."""

    def __init__(self, xp: ArrayModule = np) -> None:
        self.xp = xp
        # How many steps may have rounded. With none, there is nothing to nudge.
        self.steps = 0

    def settle(self, ideal: Array, dtype: str, error: Callable[[], Array]) -> Array:
        """What an inexact float step yields, given its ideal result in float64.

        `error()` bounds the absolute error that a correct implementation may make in each
        element, its last rounding included. It is 0 where the step is exact on these operands.
        """
        self.steps += 1
        return dtypes.round_to(self.xp, ideal, dtype)

    def received(self, value: Value) -> Value:
        """Applied to each input."""
        self.steps += dtypes.is_float(value.dtype)
        return value

    def computed(self, value: Value) -> Value:
        """Applied to each result of an operator."""
        return value

    def straddles(self, at: Array, pieces: Pieces) -> Array | None:
        """The elements of `at` that earlier errors could move to another piece, if any."""
        return None

    def compared(self, operand: Array) -> Array:
        """Applied to each float operand of an operator that picks values by their order."""
        return operand


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Undefined(reason)
