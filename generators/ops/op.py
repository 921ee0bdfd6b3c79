"""A row of the operator table."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Literal, get_type_hints

from pydantic import TypeAdapter

from generators import dtypes
from generators.arithmetic import Arithmetic, Undefined, Value, require
from generators.dtypes import Array
from generators.inputs import MAX_ELEMENTS
from generators.ops.draw import Draw, Range
from generators.ops.error_bounds import Bounded

Attrs = dict[str, Any]
Form = Callable[..., Any]
ANY = ("bool", *dtypes.NUMERIC)
# What the letters of `Op.operands` stand for, besides T: the one dtype of all data operands.
_KINDS = {"B": ("bool",), "I": ("int32", "int64"), "L": ("int64",)}


@dataclass(frozen=True)
class Op:
    """`compute`, `relax` and `onnx` take the operands by position and the attributes by name."""

    name: str
    # What its data operands may be.
    dtypes: tuple[str, ...]
    # Asks for the operands, and returns the attributes if there are any.
    draw: Callable[[Draw], Attrs | None]
    # The meaning, from `Bounded` tensors to one or a list of them. It raises where there is none.
    compute: Form
    # Takes a stand-in for the ONNX operators first. None if ONNX has no equivalent.
    onnx: Form | None = None
    # Takes `R` first. None if the call is just `R.<name>(*operands, **attrs)`.
    relax: Form | None = None
    # A letter for each operand. With a final +, the last may be repeated.
    operands: str = "T"
    # The type of each attribute, where the annotations of `compute` do not give them.
    attrs: Mapping[str, Any] = field(default_factory=dict)
    # Whether it picks values by their order, in which NaN has no agreed place.
    ordered: bool = False
    # What Relax makes of a symbolic extent: keeps it, derives another from it, or cannot take it.
    symbols: Literal["kept", "derived", "refused"] = "kept"

    def apply(self, operands: Sequence[Value], attrs: Attrs, arithmetic: Arithmetic) -> list[Value]:
        """The results. Raises `Undefined` unless Relax takes this call and gives it a meaning."""
        self._check_dtypes([operand.dtype for operand in operands])
        names = self.attribute_types.keys()
        require(attrs.keys() == names, f"{self.name} takes {list(names)}")
        tensors = [
            Bounded(arithmetic, arithmetic.compared(array), dtype)
            if self.ordered and dtypes.is_float(dtype)
            else Bounded(arithmetic, array, dtype)
            for array, dtype in operands
        ]
        try:
            for name, value in attrs.items():
                self._validators[name].validate_python(value, strict=True)
            results = self.compute(*tensors, **attrs)
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            raise Undefined(f"{self.name}: {error}") from error
        results = [results] if isinstance(results, Bounded) else results
        largest = max((math.prod(tensor.shape) for tensor in results), default=0)
        require(
            largest <= MAX_ELEMENTS,
            f"{self.name} gives {largest} elements; the limit is {MAX_ELEMENTS}",
        )
        return [arithmetic.computed(tensor.settled()) for tensor in results]

    def _check_dtypes(self, found: list[str]) -> None:
        letters = self.operands.rstrip("+")
        if self.operands.endswith("+"):
            letters = letters.ljust(len(found), letters[-1])
        require(len(letters) == len(found), f"{self.name} takes {len(letters)} operands")
        pairs = list(zip(letters, found, strict=True))
        fits = all(dtype in _KINDS.get(letter, self.dtypes) for letter, dtype in pairs)
        alike = len({dtype for letter, dtype in pairs if letter == "T"}) <= 1
        require(fits and alike, f"{self.name} does not take {', '.join(found)}")

    @cached_property
    def attribute_types(self) -> Mapping[str, Any]:
        return self.attrs or annotated(self.compute)

    @cached_property
    def _validators(self) -> dict[str, TypeAdapter[Any]]:
        return {name: TypeAdapter(kind) for name, kind in self.attribute_types.items()}


def annotated(compute: Form) -> dict[str, Any]:
    """The attributes that a meaning takes, with their types."""
    hints = get_type_hints(compute, include_extras=True).items()
    return {key: hint for key, hint in hints if key != "return" and hint not in (Bounded, Array)}


def exact(function: Form) -> Form:
    """A meaning that rounds nothing, written over `xp` and plain arrays."""

    @wraps(function)
    def compute(*tensors: Bounded, **attrs: Any) -> Bounded | list[Bounded]:
        data = next((tensor for tensor in tensors if tensor.is_float), tensors[0])
        result = function(data.xp, *(tensor.array for tensor in tensors), **attrs)
        if isinstance(result, list | tuple):
            return [data.exactly(part) for part in result]
        return data.exactly(result)

    return compute


def nn(name: str) -> Form:
    return lambda R, *operands, **attrs: getattr(R.nn, name)(*operands, **attrs)


def node(op_type: str, **fixed: Any) -> Form:
    """One ONNX node that takes the operands and attributes as they are."""
    return lambda ox, *operands, **attrs: getattr(ox, op_type)(*operands, **attrs, **fixed)


def unary(within: Range | None = None, **choices: Sequence[Any]) -> Callable[[Draw], Attrs]:
    """Draws one operand of any shape, and each attribute from its choices."""

    def draw(d: Draw) -> Attrs:
        d.tensor(within=within)
        return {name: d.pick(options) for name, options in choices.items()}

    return draw


def normal_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"there is no axis {axis}")
    return axis % rank


def normal_axes(axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    found = tuple(normal_axis(axis, rank) for axis in axes)
    require(0 < len(found) == len(set(found)), "axes are missing or repeated")
    return found
