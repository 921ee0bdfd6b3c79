"""Known bugs as departures from the IR's meaning. One that predicts an output has caused it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from generators import dtypes
from oracles.interpreter.machine import Semantics
from oracles.interpreter.values import Type, parse_type

Function = Callable[..., np.ndarray]


class _Promoted(Semantics):
    def computes_in(self, declared: Type) -> Type:
        is_narrow = declared.name in dtypes.INTEGERS and declared.bits < 32
        return parse_type("int32") if is_narrow else declared


class _FifteenDecimals(Semantics):
    def constant(self, value: float, dtype: str) -> float:
        return float(f"{value:.15f}") if dtype == "float64" else value


class _TimesZero(Semantics):
    def result(self, array: np.ndarray, constants: Sequence[float]) -> np.ndarray:
        is_folded = 0 in constants and dtypes.is_float(array.dtype.name)
        return np.where(np.isnan(array), 0, array).astype(array.dtype) if is_folded else array


class _FromInfinity(Semantics):
    def constant(self, value: float, dtype: str) -> float:
        is_extreme = dtypes.is_float(dtype) and abs(value) >= dtypes.limits(dtype)[1] * (1 - 1e-6)
        return value * np.inf if is_extreme else value


class _FastPower(Semantics):
    def function(self, name: str, of: Type, usual: Function) -> Function:
        is_fast = usual is np.power and of.name != "float64"
        return (lambda x, y: np.exp2(y * np.log2(x))) if is_fast else usual


class _FastDivision(Semantics):
    def function(self, name: str, of: Type, usual: Function) -> Function:
        if name != "Div" or of.name != "float32":
            return usual
        return lambda x, y: x / np.where(np.abs(y) > 2.0**126, y * np.inf, y)


class Quirk(NamedTuple):
    semantics: Semantics
    # It makes the first wrong module right. Otherwise it makes the last right one go wrong.
    mends: bool = False


# Entries store these names.
QUIRKS = {
    "narrow integers are not wrapped": Quirk(_Promoted()),
    "a float64 constant keeps 15 decimals": Quirk(_FifteenDecimals()),
    "a product with the constant 0 is 0": Quirk(_TimesZero()),
    "min and max start from a finite value": Quirk(_FromInfinity(), mends=True),
    "pow is exp2(y * log2(x))": Quirk(_FastPower()),
    "a divisor above 2**126 is infinite": Quirk(_FastDivision()),
}
