"""A case's input tensors: their types, and their values as a recipe or spelled out."""

import base64
import functools
import math
import tempfile
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, InstanceOf, NonNegativeInt, model_validator

from generators import dtypes
from generators.frozen import Frozen

# 2**28 float32 elements are 1 GiB, and the reference holds several float64 copies.
MAX_ELEMENTS = 2**28
MAX_RANK = 32
# For a dry run: past the 65,535 blocks of a grid's y and z, even after a stride of two.
LARGE_EXTENT = 2**17
# A size that makes a larger tensor is one that nobody uses, so it gets no dry run.
MAX_DRY_BYTES = 2**32
# Longer lists of values are no longer read by people, so they are stored as bytes.
MAX_LISTED = 256
# In bytes.
_LONG = 2**20
_WORTH_A_FILE = 2**14
# The size given to a symbolic extent when inputs have to be made for a user's program.
MADE_EXTENT = 3

Mode = Literal["zeros", "ones", "count", "whole", "sparse", "real", "distinct", "special"]


def _known_dtype(dtype: str) -> str:
    if dtype not in dtypes.KNOWN:
        raise ValueError(f"unknown dtype {dtype!r} (known: {', '.join(dtypes.KNOWN)})")
    return dtype


DType = Annotated[str, AfterValidator(_known_dtype)]
Shape = Annotated[tuple[NonNegativeInt, ...], Field(max_length=MAX_RANK)]


class Fill(Frozen):
    """Values within [low, high], made from a seed for whatever shape and dtype the tensor has.

    whole: whole numbers. sparse: whole numbers, few enough of them non-zero that long sums stay
    exact. real: any. distinct: no two alike, as far as the range allows. count: low, low + 1, ...
    special: real, mixed with the dtype's extremes, signed zeros, infinities and NaN.
    """

    mode: Mode
    seed: NonNegativeInt = 0
    low: float = -4
    high: float = 4

    def make(self, size: int, dtype: str) -> np.ndarray:
        least, greatest = dtypes.limits(dtype)
        high = max(min(self.high, greatest), least)
        low = min(max(self.low, least), high)
        # RandomState is the generator whose streams numpy promises never to change.
        random = np.random.RandomState(self.seed % 2**32)
        return _FILLS[self.mode](random, size, low, high, dtype)


class Values(Frozen):
    """Every element, in row-major order."""

    values: tuple[bool | int | float, ...]

    def make(self, size: int, dtype: str) -> np.ndarray:
        return np.array(self.values, dtypes.working_dtype(dtype))


class Packed(Frozen):
    """The little-endian bytes of every element, deflated and in base64."""

    packed: str

    def make(self, size: int, dtype: str) -> np.ndarray:
        element = dtypes.numpy_dtype(dtype)
        return np.frombuffer(_unpacked(self.packed, size * element.itemsize + 1), element)


class OnDisk(Frozen):
    """Every element, in a temporary file. A case is spelled out before it is stored."""

    path: str

    def make(self, size: int, dtype: str) -> np.ndarray:
        return np.asarray(np.memmap(self.path, "uint8", "r")).view(dtypes.numpy_dtype(dtype))


# Each copy of a case validates its inputs again.
@functools.lru_cache(4)
def _unpacked(packed: str, most: int) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(packed), most)


class Input(Frozen):
    name: str
    shape: Shape
    dtype: DType
    data: Fill | Values | Packed | InstanceOf[OnDisk]
    # Compiled into the program, not passed to it.
    constant: bool = False
    # Empty, or for each axis the name of the symbol that the program sees in place of its extent.
    symbols: tuple[str | None, ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.size > MAX_ELEMENTS:
            raise ValueError(f"{self.name} has {self.size} elements; the limit is {MAX_ELEMENTS}")
        if self.symbols and len(self.symbols) != len(self.shape):
            raise ValueError(f"{self.name} needs one symbol or null for each axis")
        if isinstance(self.data, Values) and not dtypes.is_float(self.dtype):
            least, greatest = dtypes.limits(self.dtype)
            for value in self.data.values:
                if not least <= value <= greatest or value % 1:
                    raise ValueError(f"{self.name} holds {value}, which {self.dtype} cannot")
        if isinstance(self.data, Values | Packed):
            try:
                count = self.data.make(self.size, self.dtype).size
            except (zlib.error, OverflowError) as error:
                raise ValueError(f"{self.name} has unreadable values: {error}") from None
            if count != self.size:
                raise ValueError(f"{self.name} has {count} values for shape {list(self.shape)}")
        return self

    @classmethod
    def of(cls, name: str, array: np.ndarray, **fields: Any) -> Self:
        return cls(
            name=name, shape=array.shape, dtype=array.dtype.name, data=spell_out(array), **fields
        )

    @classmethod
    def kept_in(cls, folder: str, name: str, array: np.ndarray, **fields: Any) -> Self:
        """A large one lies in a file there, so that it does not travel with each request."""
        if array.nbytes < _WORTH_A_FILE:
            return cls.of(name, array, **fields)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(np.ascontiguousarray(array).view("uint8").data)
        data = OnDisk(path=file.name)
        return cls(name=name, shape=array.shape, dtype=array.dtype.name, data=data, **fields)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def declared_shape(self) -> tuple[int | str, ...]:
        symbols = self.symbols or (None,) * len(self.shape)
        return tuple(symbol or extent for symbol, extent in zip(symbols, self.shape, strict=True))

    def array(self) -> np.ndarray:
        flat = self.data.make(self.size, self.dtype)
        with np.errstate(all="ignore"):
            return flat.astype(dtypes.numpy_dtype(self.dtype)).reshape(self.shape)

    def explicit(self) -> Self:
        is_explicit = isinstance(self.data, Values | Packed)
        return self if is_explicit else self.but(data=spell_out(self.array()))

    def shape_at(self, sizes: Mapping[str, int]) -> tuple[int, ...]:
        return tuple(
            sizes.get(declared, extent) if isinstance(declared, str) else extent
            for declared, extent in zip(self.declared_shape, self.shape, strict=True)
        )

    def resized(self, sizes: Mapping[str, int]) -> np.ndarray:
        """The values repeated or cut to fit, with the symbols at other sizes."""
        array, shape = self.array(), self.shape_at(sizes)
        if shape == self.shape:
            return array
        return np.resize(array, shape) if array.size else np.ones(shape, array.dtype)

    def __str__(self) -> str:
        extents = [
            f"{declared}={extent}" if isinstance(declared, str) else str(extent)
            for declared, extent in zip(self.declared_shape, self.shape, strict=True)
        ]
        return f"{'const ' * self.constant}{self.dtype}[{', '.join(extents)}]"


def sizes_of(inputs: Iterable[Input]) -> dict[str, int]:
    return {s: n for t in inputs for s, n in zip(t.symbols, t.shape, strict=False) if s}


def spell_out(array: np.ndarray) -> Values | Packed:
    if array.size <= MAX_LISTED:
        working = array.astype(dtypes.working_dtype(array.dtype.name))
        return Values(values=tuple(working.ravel().tolist()))
    data = array.tobytes()
    # A real model's tensors take seconds to deflate, and hardly shrink.
    is_noise = len(data) > _LONG and len(zlib.compress(data[:: len(data) // 4096 | 1])) > 2048
    deflated = zlib.compress(
        data, zlib.Z_NO_COMPRESSION if is_noise else zlib.Z_DEFAULT_COMPRESSION
    )
    return Packed(packed=base64.b64encode(deflated).decode())


Random = np.random.RandomState
# About how many elements of a sparse fill are non-zero.
_SPARSE_COUNT = 48


def _whole_range(low: float, high: float) -> tuple[int, int]:
    first = math.ceil(low)
    return first, max(math.floor(high) - first + 1, 1)


def _whole(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    first, count = _whole_range(low, high)
    return first + np.floor(random.random_sample(size) * count)


def _sparse(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    kept = random.random_sample(size) < max(_SPARSE_COUNT / max(size, 1), 1 / 16)
    values = _whole(random, size, low, high, dtype) * kept
    return np.asarray(np.clip(values, math.ceil(low), math.floor(high)))


def _real(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    if not dtypes.is_float(dtype):
        return _whole(random, size, low, high, dtype)
    return random.uniform(low, high, size)


def _count(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    first, count = _whole_range(low, high)
    return first + np.arange(size) % count


def _distinct(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    if dtypes.is_float(dtype) and size > _whole_range(low, high)[1]:
        return random.permutation(np.linspace(low, high, size))
    return random.permutation(_count(random, size, low, high, dtype))


def _special(random: Random, size: int, low: float, high: float, dtype: str) -> np.ndarray:
    least, greatest = dtypes.limits(dtype)
    specials = [0, 1, least, greatest]
    if dtypes.is_float(dtype):
        specials += [-0.0, -1, dtypes.smallest_normal(dtype), math.inf, -math.inf, math.nan]
    working = dtypes.working_dtype(dtype)
    ordinary = _real(random, size, low, high, dtype).astype(working)
    chosen = random.choice(np.array(specials, working), size)
    return np.where(random.random_sample(size) < 0.3, chosen, ordinary)


_FILLS: dict[str, Callable[[Random, int, float, float, str], np.ndarray]] = {
    "zeros": lambda random, size, *_: np.zeros(size),
    "ones": lambda random, size, *_: np.ones(size),
    "count": _count,
    "whole": _whole,
    "sparse": _sparse,
    "real": _real,
    "distinct": _distinct,
    "special": _special,
}
