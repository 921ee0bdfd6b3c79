"""A function's parameters: whether a script's arguments fit them, and inputs that do."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tvm
from tvm import tirx

from fuzz.feeds import FeedFile, fits
from fuzz.tvm.scripts.tensors import as_tensor, download, split_lanes
from generators import dtypes
from generators.inputs import Fill

# The most telling first. Integers may be indices or divisors, and floats may have to be positive.
_INTEGERS = (
    Fill(mode="distinct", low=0, high=255),
    Fill(mode="whole", low=1, high=7),
    Fill(mode="whole", low=0, high=2),
    Fill(mode="count", low=0, high=255),
    Fill(mode="zeros"),
    Fill(mode="ones"),
)
_FLOATS = (Fill(mode="real", low=-2, high=2), Fill(mode="real", low=0.25, high=1))
# For a float that is scaled and then cast, which C defines only within the integer's range.
_SMALL_FLOATS = tuple(Fill(mode="real", low=2**-n / 4, high=2**-n) for n in (4, 10, 20))
# In a narrow float, sums of products of quarters are exact, so their order does not matter.
_STEPS_IN_ONE = 4


class CannotFeed(Exception):
    pass


class Parameter(NamedTuple):
    name: str
    # As a layout has it, but "tensor" for vectors too.
    kind: str
    dtype: str
    # Of a tensor's shape or of a shape itself. None is one that nothing is declared of.
    extents: Sequence[Any]
    # Of a buffer of vectors, whose lanes are its last extent.
    lanes: tuple[int, ...] = ()

    @property
    def is_integer(self) -> bool:
        return self.dtype in dtypes.INTEGERS

    @property
    def declared(self) -> tuple[int | str, ...]:
        """The shape of the array that stands for it."""
        if self.kind == "shape":
            return (len(self.extents),)
        return tuple(int(n) if isinstance(n, tirx.IntImm) else str(n) for n in self.extents)


class Signature:
    def __init__(self, function: Any) -> None:
        """Raises `CannotFeed`."""
        self.parameters: list[Parameter] = []
        # Releases keep a parameter's shape and dtype in different places.
        buffers = dict(getattr(function, "buffer_map", {}))
        self.layout = [
            self._add(
                str(getattr(each, "name", None) or each.name_hint),
                buffers.get(each)
                or getattr(each, "struct_info", None)
                or getattr(each, "ty", each),
            )
            for each in function.params
        ]
        self._least, self._most = (
            {str(k): int(v) for k, v in (function.attrs or {}).get(key, {}).items()}
            for key in ("tir_var_lower_bound", "tir_var_upper_bound")
        )

    @property
    def symbols(self) -> list[str]:
        """Those that its shapes are made of."""
        extents = (n for each in self.parameters for n in each.extents if n is not None)
        return [*dict.fromkeys(v.name for n in extents for v in tirx.analysis.undefined_vars(n))]

    @property
    def dimensions(self) -> list[str]:
        """What can be given a size by name. An integer may be a length that no shape names."""
        scalars = [p.name for p in self.parameters if p.kind == "scalar" and p.is_integer]
        return [*dict.fromkeys([*self.symbols, *scalars])]

    def within_bounds(self, symbol: str, size: int) -> int:
        return max(min(size, self._most.get(symbol, size)), self._least.get(symbol, 0))

    def _add(self, name: str, declared: Any) -> Any:
        kind = type(declared).__name__
        if kind.startswith("Tuple"):
            return [self._add(f"{name}_{n}", each) for n, each in enumerate(declared.fields)]
        dtype, rank = (
            str(getattr(declared, "dtype", None) or "float32"),
            getattr(declared, "ndim", 0),
        )
        if kind.startswith(("Tensor", "Buffer")):
            extents = getattr(declared.shape, "values", declared.shape)
            extents = extents if isinstance(extents, Sequence) else [None] * abs(rank)
            element, lanes = split_lanes(dtype)
            if kind.startswith("Tensor") or element in dtypes.SUB_BYTE_BITS:
                element, lanes = dtype, ()
            extents = [*extents, *(tirx.IntImm("int32", n) for n in lanes)]
            parameter = Parameter(name, "tensor", element, extents, lanes)
        elif kind.startswith("Shape"):
            parameter = Parameter(name, "shape", "int64", declared.values or [None] * abs(rank))
        else:
            parameter = Parameter(
                name, "scalar", dtype if kind.startswith(("Prim", "Var")) else kind, []
            )
        if parameter.dtype not in dtypes.KNOWN:
            raise CannotFeed(f"tvm-fuzz cannot make its parameter {name}, a {parameter.dtype}")
        self.parameters.append(parameter)
        return "vectors" if parameter.lanes else parameter.kind

    def read(self, arguments: Sequence[Any]) -> list[np.ndarray] | None:
        """A call's arguments as arrays. None if they are not what the function takes."""
        values = list(_leaves(self.layout, arguments))
        if len(values) != len(self.parameters):
            return None
        arrays = []
        for parameter, value in zip(self.parameters, values, strict=True):
            if parameter.kind != "tensor":
                array = np.array([*value] if isinstance(value, Sequence) else value)
                if array.dtype.kind not in "biuf":
                    return None
            else:
                tensor, wanted = as_tensor(value), (parameter.dtype, parameter.lanes)
                if tensor is None or split_lanes(str(tensor.dtype)) != wanted:
                    return None
                array = download(tensor)
            if not fits(array.shape, parameter.declared):
                return None
            arrays.append(array.astype(dtypes.numpy_dtype(parameter.dtype)))
        return arrays if self.sizes(dict(enumerate(arrays))) is not None else None

    def tensors(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(self.parameters, arrays, strict=True)
        return [array for each, array in pairs if each.kind == "tensor"]

    def fed(self, feed: FeedFile | None) -> dict[int, np.ndarray]:
        """By position, for those parameters that the feed has a value for."""
        return {
            n: feed.take(n, each.name, each.dtype, each.declared)
            for n, each in enumerate(self.parameters)
            if feed and feed.key(n, each.name)
        }

    def shapes(self, known: dict[str, int], extent: int) -> list[list[int]]:
        """With `extent` for whatever is not `known`."""
        return [self._shape(each, known, extent) for each in self.parameters]

    def made(
        self,
        given: dict[int, np.ndarray],
        known: dict[str, int],
        extent: int,
        *,
        small: bool = False,
    ) -> Iterator[list[np.ndarray]]:
        """Arguments to choose from, with the plainest last."""
        shapes = self.shapes(known, extent)
        has_integers = any(p.is_integer for n, p in enumerate(self.parameters) if n not in given)
        for integers in _INTEGERS if has_integers else _INTEGERS[:1]:
            for floats in _SMALL_FLOATS if small else _FLOATS:
                yield [
                    given[n]
                    if n in given
                    else self._value(n, shapes[n], known, extent, integers, floats)
                    for n in range(len(shapes))
                ]

    def _value(
        self,
        n: int,
        shape: list[int],
        known: dict[str, int],
        extent: int,
        integers: Fill,
        floats: Fill,
    ) -> np.ndarray:
        name, kind, dtype, *_ = self.parameters[n]
        if kind == "shape":
            return np.array(shape, "int64")
        if (
            kind == "scalar"
            and dtype in dtypes.INTEGERS
            and (name in known or integers is _INTEGERS[0])
        ):
            # It may be a length, whether or not a shape says so.
            return np.array(self._size(name, known, extent), dtype)
        if kind == "scalar" and any(name in each.declared for each in self.parameters):
            return np.array(self._size(name, known, extent), dtype)
        fill = integers if dtype in dtypes.INTEGERS else floats
        values = fill.but(seed=n).make(math.prod(shape), dtype).reshape(shape)
        if fill.low < 0 and abs(np.sign(values).sum()) == values.size:
            # A few values may all have drawn one sign.
            values.flat[1::2] *= -1
        if dtypes.is_float(dtype) and dtype not in ("float32", "float64") and floats in _FLOATS:
            values = np.rint(values * _STEPS_IN_ONE) / _STEPS_IN_ONE
        return np.asarray(values).astype(dtypes.numpy_dtype(dtype))

    def sizes(self, arrays: dict[int, np.ndarray]) -> dict[str, int] | None:
        """Of the symbols that these values fix. None if they disagree."""
        pairs = set()
        for n, array in arrays.items():
            name, kind, dtype, extents, _ = self.parameters[n]
            sizes = array.tolist() if kind == "shape" else array.shape
            pairs |= {
                (e.name, size)
                for e, size in zip(extents, sizes, strict=True)
                if isinstance(e, tirx.Var)
            }
            pairs |= (
                {(name, int(array))} if kind == "scalar" and dtype in dtypes.INTEGERS else set()
            )
        return dict(pairs) if len(dict(pairs)) == len(pairs) else None

    def _size(self, symbol: str, known: dict[str, int], extent: int) -> int:
        return known.get(symbol, self.within_bounds(symbol, extent))

    def _shape(self, parameter: Parameter, known: dict[str, int], extent: int) -> list[int]:
        def value(expression: Any) -> int:
            analyzer = (getattr(tvm, "arith", None) or tvm.sym).Analyzer()
            for symbol in tirx.analysis.undefined_vars(expression):
                dtype = str(getattr(symbol, "dtype", None) or symbol.ty)
                analyzer.bind(symbol, tirx.const(self._size(symbol.name, known, extent), dtype))
            return max(int(analyzer.simplify(expression)), 0)

        return [extent if each is None else value(each) for each in parameter.extents]


def _leaves(layout: Sequence[Any], arguments: Any) -> Iterator[Any]:
    if isinstance(arguments, Sequence) and len(arguments) == len(layout):
        for kind, argument in zip(layout, arguments, strict=True):
            yield from [argument] if isinstance(kind, str) else _leaves(kind, argument)
