"""The values of TIR expressions, for many lanes at once, and the arithmetic on them."""

import math
import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from generators import dtypes
from oracles.simulator.faults import Unmodelled


class Type(NamedTuple):
    name: str
    # Of one element, in memory.
    bits: int
    # Elements in a vector.
    width: int
    numpy: np.dtype[Any]


@cache
def parse_type(text: str) -> Type:
    name, width = re.fullmatch(r"(.*?)(?:x(\d+))?", text).groups()  # type: ignore[union-attr]
    numpy = dtypes.numpy_dtype(dtypes.unpacked_dtype(name))
    return Type(name, dtypes.SUB_BYTE_BITS.get(name, 8 * numpy.itemsize), int(width or 1), numpy)


class Val(NamedTuple):
    """A row for each lane, or one for them all, and a column for each element of a vector."""

    array: np.ndarray
    # Where it comes from memory that nothing wrote, or from what C leaves undefined. None
    # if that is nowhere.
    undefined: np.ndarray | None = None

    @classmethod
    def of(cls, number: Any, dtype: Any = np.int64) -> "Val":
        return cls(np.array(number).astype(dtype).reshape(-1, 1))

    def take(self, rows: np.ndarray) -> "Val":
        return Val(*(a if a is None or len(a) == 1 else a[rows] for a in self))  # type: ignore[arg-type]

    def number(self) -> int:
        """Of a value that is the same in every lane."""
        return int(self.array.flat[0])


def applied(function: Callable[..., np.ndarray], *operands: Val) -> Val:
    undefined = None
    for operand in operands:
        if operand.undefined is not None:
            undefined = operand.undefined if undefined is None else undefined | operand.undefined
    return Val(function(*(operand.array for operand in operands)), undefined)


def undefined_at(value: Val, elements: np.ndarray | None) -> Val:
    is_any = elements is not None and elements.any()
    return applied(lambda x, _: x, value, Val(value.array, elements)) if is_any else value


def either(condition: np.ndarray, yes: Val, no: Val) -> Val:
    masks = (False if side.undefined is None else side.undefined for side in (yes, no))
    chosen = Val(np.where(condition, yes.array, no.array))
    return undefined_at(chosen, np.where(condition, *masks))


def convert(array: np.ndarray, to: Type) -> np.ndarray:
    if array.dtype.kind == "V":
        array = array.astype("float32")
    array = array.astype(to.numpy, copy=False)
    if to.bits < 8:
        spare = 8 - to.bits
        return np.asarray(
            array & (2**to.bits - 1) if to.name[0] == "u" else array << spare >> spare
        )
    return array


def _truncated(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind not in "iu" else (a - np.fmod(a, b)) // b  # type: ignore[no-any-return]


BINARY: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _truncated,
    "Mod": np.fmod,
    "FloorDiv": lambda a, b: a // b if a.dtype.kind in "iu" else np.floor(a / b),
    "FloorMod": lambda a, b: a % b if a.dtype.kind in "iu" else a - np.floor(a / b) * b,
    # As in CUDA, they pass over a NaN.
    "Min": np.fmin,
    "Max": np.fmax,
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
    "LShift": np.left_shift,
    "RShift": np.right_shift,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
}
# An `Add` in a reduction, whose order is left to the schedule.
SUM = "Sum"
DIVISIONS = ("Div", "Mod", "FloorDiv", "FloorMod")

_AS_IN_NUMPY = "exp exp2 log log2 log10 log1p sqrt sin cos tan sinh cosh tanh floor ceil trunc rint"
_AS_IN_NUMPY += " fabs fmod fmin fmax isnan isinf isfinite hypot copysign"
_MATH: dict[str, Callable[..., np.ndarray]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("round", "nearbyint"), np.rint),
    "abs": np.fabs,
    "pow": np.power,
    "exp10": lambda x: 10**x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf, otypes=[float]),
    **dict.fromkeys(("fma", "fmuladd"), lambda a, b, c: a * b + c),
}
# C's `round`, unlike TIR's, takes a tie away from zero.
_C_MATH = _MATH | {"round": lambda x: np.trunc(x + np.copysign(0.5, x))}


def math_function(name: str, *, in_c: bool) -> tuple[str, Callable[..., np.ndarray]]:
    """Its plain name, and itself over float64. CUDA has others, such as `__expf` and `hexp`."""
    bare, table = name.lstrip("_"), _C_MATH if in_c else _MATH
    for each in (bare, bare.removesuffix("f"), bare.removeprefix("h")) if in_c else (name,):
        if each in table:
            return each, table[each]
    raise Unmodelled(f"the intrinsic {name}")
