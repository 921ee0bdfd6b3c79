"""Moves a call's values between numpy and TVM, as a case's own lines do."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi

from generators import dtypes, emit
from generators.handling import Layout, arranged

# As it is before a script's own use of it is made to give zeros.
allocate = tvm.runtime.empty


@functools.cache
def _transfers(device: Any) -> dict[str, Any]:
    namespace = {"np": np, "tvm": tvm, "device": device}
    exec(emit.SUB_BYTE_TRANSFERS + emit.VECTORS, namespace)
    return namespace


def arguments_of(layout: Layout, arrays: Sequence[np.ndarray], device: Any) -> list[Any]:
    makers: dict[str, Callable[[Any], Any]] = {
        "tensor": lambda each: each if is_tensor(each) else _transfers(device)["upload"](each),
        "vectors": lambda each: _transfers(device)["as_vectors"](makers["tensor"](each)),
        "scalar": np.ndarray.item,
        "shape": lambda array: tvm.runtime.ShapeTuple(array.tolist()),
        "tuple": list,
    }
    return arranged(layout, arrays, makers)


def split_lanes(dtype: str) -> tuple[str, tuple[int, ...]]:
    """The type of one element, and the axis that numpy adds for the lanes of a vector."""
    vector = re.fullmatch(r"(.+)x(\d+)", dtype)
    return (vector[1], (int(vector[2]),)) if vector else (dtype, ())


def as_tensor(value: Any) -> Any:
    """TVM's view of any library's tensor, or None."""
    if isinstance(value, tvm.runtime.Tensor):
        return value
    return tvm_ffi.from_dlpack(value) if hasattr(value, "__dlpack__") else None


def leaves(value: Any) -> Iterator[Any]:
    """The tensors, numbers and shapes in a result."""
    if (tensor := as_tensor(value)) is not None:
        yield tensor
    elif isinstance(value, int | float | tvm_ffi.Shape):
        yield value
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for each in value:
            yield from leaves(each)


def is_tensor(leaf: Any) -> bool:
    return isinstance(leaf, tvm.runtime.Tensor)


def download(leaf: Any) -> np.ndarray:
    if is_tensor(leaf):
        return np.asarray(_transfers(leaf.device)["download"](leaf))
    return np.array(leaf, "int64" if isinstance(leaf, tvm_ffi.Shape) else None)


def is_written(leaf: Any) -> bool:
    """A buffer that TVM's runtime allocates, such as a cache, may be only partly written."""
    try:
        download(leaf)
    except Exception as error:
        return "uninitialised data" not in str(error)
    return True


def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Bit by bit, so that a NaN is like itself."""
    bits = f"V{first.itemsize}"
    return np.asarray(first.view(bits) != second.astype(first.dtype).view(bits))


def overlap(tensors: Sequence[Any]) -> bool:
    def span(tensor: Any) -> tuple[int, int]:
        size = int(np.prod(tensor.shape)) * tensor.dtype.bits * tensor.dtype.lanes // 8
        return tensor.data_ptr(), size

    spans = sorted(each for each in map(span, tensors) if each[1])
    return any(start + size > later for (start, size), (later, _) in itertools.pairwise(spans))


def zeroed(real: Any, instance: Any, arguments: Any, options: Any) -> Any:
    """What a script passes is read before the call, its outputs too, and must be defined."""
    tensor = real(*arguments, **options)
    element, lanes = split_lanes(str(tensor.dtype))
    if element in dtypes.KNOWN and element not in dtypes.SUB_BYTE_BITS:
        tensor.copyfrom(np.zeros((*tensor.shape, *lanes), dtypes.numpy_dtype(element)))
    return tensor


def spoil(tensor: Any, written: np.ndarray, half: int) -> None:
    """Makes the first or the second half of the written elements wrong by a tenth, or by one."""
    if not written.any() or str(tensor.dtype) in dtypes.SUB_BYTE_BITS:
        return
    values, places = download(tensor), np.flatnonzero(written)
    chosen = places[len(places) // 2 :] if half else places[: (len(places) + 1) // 2]
    old = values.flat[chosen]
    if values.dtype == bool:
        values.flat[chosen] = ~old
    elif dtypes.is_float(values.dtype.name):
        values.flat[chosen] = old.astype("float64") * 1.1
    else:
        values.flat[chosen] = old - np.where(old > 0, 1 + old // 10, old // 10 - 1).astype(
            old.dtype
        )
    tensor.copyfrom(values)
