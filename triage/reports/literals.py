"""Arrays and their bounds as Python, for scripts that do not import tvm-fuzz."""

import io
import re
from typing import Any

import numpy as np

from generators import dtypes
from generators.inputs import MAX_LISTED
from oracles.compare import Expected

CHECK = """
def check(outputs, expected):
    assert len(outputs) == len(expected), f"mismatch: {len(outputs)} outputs, not {len(expected)}"
    for actual, (wanted, below, above) in zip(outputs, expected):
        assert actual.shape == wanted.shape, f"mismatch: shape {actual.shape}, not {wanted.shape}"
        assert actual.dtype == wanted.dtype, f"mismatch: dtype {actual.dtype}, not {wanted.dtype}"
        right = (actual == wanted) | np.isinf(below)
        if "float" in actual.dtype.name:
            got, exact = actual.astype("float64"), wanted.astype("float64")
            with np.errstate(invalid="ignore"):
                right = right | ((exact - below <= got) & (got <= exact + above))
            right = right | (np.isnan(got) & np.isnan(exact))
        assert right.all(), f"mismatch: got {actual[~right][:5]}, not {wanted[~right][:5]}"

"""


class Literals:
    def __init__(self) -> None:
        # Those too large to print. The script loads `archive` as `stored`.
        self.stored: dict[str, Any] = {}

    def archive(self) -> bytes:
        np.savez_compressed(archive := io.BytesIO(), **self.stored)
        return archive.getvalue()

    @staticmethod
    def dtype(array: np.ndarray) -> str:
        name = array.dtype.name
        return repr(name) if hasattr(np, name) else f"ml_dtypes.{name}"

    def array(self, array: np.ndarray) -> str:
        name, dtype = array.dtype.name, self.dtype(array)
        if (
            array.size
            and (array == array.flat[0]).all()
            and np.isfinite(first := float(array.flat[0]))
        ):
            value = first if dtypes.is_float(name) else int(array.flat[0])
            return f"np.full({array.shape}, {value!r}, {dtype})"
        if array.size == 0:
            return f"np.empty({array.shape}, {dtype})"
        if array.size > MAX_LISTED:
            key = f"array{len(self.stored)}"
            self.stored[key] = array.view(f"uint{8 * array.itemsize}")
            return f"stored[{key!r}].view({dtype})"
        working = array if hasattr(np, name) else array.astype(dtypes.working_dtype(name))
        values = ", ".join(re.sub(r"nan|inf", r"np.\g<0>", str(value)) for value in working.flat)
        return f"np.array([{values}], {dtype})" + f".reshape({array.shape})" * (array.ndim != 1)

    def expected(self, output: Expected) -> str:
        dtype = dtypes.unpacked_dtype(output.dtype)
        with np.errstate(all="ignore"):
            wanted = np.asarray(output.nominal).astype(dtypes.numpy_dtype(dtype))
            rounded = wanted.astype("float64")
            sides = rounded - output.low, output.high - rounded
            slacks = [np.where(dtypes.is_float(dtype) & ~np.isnan(s), s, 0) for s in sides]
        margins = map(output.as_stored, slacks)
        texts = (self.array(margin) if margin.any() else "0" for margin in margins)
        return ", ".join([self.array(wanted), *texts])
