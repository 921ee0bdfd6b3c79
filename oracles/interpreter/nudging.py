"""A module's meaning with each float step off by what a correct GPU may make of it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic, Value
from generators.dtypes import Array
from generators.ops import OPS, functions
from generators.ops.error_bounds import ULP, Bounded, Slack
from oracles.interpreter.machine import Defined, steps_for
from oracles.interpreter.values import SUM, Type

Function = Callable[..., np.ndarray]

# The steps of TIR that an operator's row has the error of. Any other that rounds is a library's.
_ROWS = {
    "Div": "divide",
    "FloorDiv": "floor_divide",
    "FloorMod": "floor_mod",
    "pow": "power",
    **dict.fromkeys(("Mod", "fmod"), "mod"),
    **{name: name for name in ("exp", "log", "sqrt", "rsqrt", "sin", "cos", "tan", "tanh")},
    "sigmoid": "sigmoid",
}
_ROUNDED_ONCE = ("Add", "Sub", "Mul", "Cast", SUM)
_EXACT = {"Min", "Max", "EQ", "NE", "LT", "LE", "GT", "GE", "fmin", "fmax"}
_EXACT |= {"floor", "ceil", "trunc", "rint", "round", "nearbyint", "abs", "fabs", "copysign"}
# A sum in a narrow type errs at random by this many roundings at each term. For all to err one way
# would leave nothing of a long sum to compare.
_DITHER = 4


class _Stepwise(Arithmetic):
    """It follows no breaks: how many lanes take a step of TIR may depend on the data."""

    def __init__(self, whole: Arithmetic) -> None:
        super().__init__()
        self.settle = whole.settle  # type: ignore[method-assign]


class Nudging(Defined):
    def __init__(self, arithmetic: Arithmetic, seed: int) -> None:
        self.arithmetic, self._stepwise = arithmetic, _Stepwise(arithmetic)
        self.is_nominal = type(arithmetic) is Arithmetic
        self._random = np.random.RandomState(seed)

    def function(self, name: str, of: Type, usual: Function) -> Function:
        return partial(self._step, name, of, usual) if dtypes.is_float(of.name) else usual

    def _step(self, name: str, of: Type, usual: Function, *given: np.ndarray) -> np.ndarray:
        self.arithmetic.steps += steps_for(max(each.size for each in given))
        if self.is_nominal:
            return usual(*given)
        source = given[0].dtype.name if name == "Cast" else of.name
        operands = [self.arithmetic.received(Value(a.astype(float), source)).array for a in given]
        if name in _ROUNDED_ONCE:
            result = self._rounded_once(name, of.name, usual, operands)
        elif name in _EXACT:
            result = usual(*operands)
        else:
            tensors = [Bounded(self._stepwise, each, of.name) for each in operands]
            result = _formula(name, usual, tensors).settled().array
        return np.asarray(result, bool if result.dtype == bool else of.numpy)

    def _rounded_once(self, name: str, dtype: str, usual: Function, operands: list[Array]) -> Array:
        ideal = operands[0] if name == "Cast" else usual(*operands)
        holds = Bounded(self._stepwise, ideal, dtype).holds
        is_exact, size = holds(ideal) | ~np.isfinite(ideal), np.abs(ideal)
        if dtype == "float64":
            is_exact &= np.all(np.broadcast_arrays(*map(holds, operands)), axis=0)
        if name == SUM:
            # A schedule may add the terms in any order. Only short ones are exact in all.
            a, b = operands
            is_exact &= (holds(5 * a) & holds(5 * b)) | (a == 0) | (b == 0)
            size = np.abs(a) + np.abs(b)
        error = np.where(is_exact, 0, 2 * dtypes.unit_roundoff(dtype) * size)
        if name == SUM and dtypes.unit_roundoff(dtype) > ULP:
            return ideal + error * self._random.uniform(-_DITHER / 2, _DITHER / 2, error.shape)
        return self.arithmetic.settle(ideal, dtype, lambda: error)


def _formula(name: str, usual: Function, operands: list[Bounded]) -> Bounded:
    first = operands[0]
    if name in _ROWS:
        result: Bounded = OPS[_ROWS[name]].compute(*operands)
        return result
    if name in ("fma", "fmuladd"):
        return first * operands[1] + operands[2]
    ideal = usual(*(each.array for each in operands))
    if name.startswith("exp"):
        growth = np.minimum(np.abs(np.log2(ideal)), 1000)
        return first.step(ideal, slack=lambda: Slack((4 + 2 * growth) * ULP))
    return first.step(ideal, slack=lambda: functions.LIBRARY)
