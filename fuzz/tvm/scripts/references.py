"""A script's own function `reference`, which says in numpy what its program should compute."""

import contextlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tvm import relax

from fuzz.tvm.scripts.signature import Signature
from generators import dtypes
from generators.handling import arranged
from oracles.interpreter import Output

# Copies, since it may write to them.
_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "tensor": np.copy,
    "scalar": np.ndarray.item,
    "shape": lambda array: tuple(array.tolist()),
    "tuple": tuple,
}


class Reference:
    def __init__(self, function: Any) -> None:
        self.function = function if inspect.isfunction(function) else None
        self.has_judged = False
        self.error: Exception | None = None

    def fits(self, function: Any, signature: Signature) -> bool:
        return self._count(function, signature) is not None

    def _count(self, function: Any, signature: Signature) -> int | None:
        """How many arguments it takes. It may do without a PrimFunc's last buffers."""
        most = len(signature.layout)
        for count in range(most, most - 1 if isinstance(function, relax.Function) else 0, -1):
            with contextlib.suppress(TypeError):
                inspect.signature(self.function).bind(*range(count))  # type: ignore[arg-type]
                return count
        return None

    def outputs(
        self, function: Any, signature: Signature, arrays: Sequence[np.ndarray], is_imported: bool
    ) -> list[Output] | None:
        """None if it is not of this function, or does not take these inputs."""
        if self.function is None or (count := self._count(function, signature)) is None:
            return None
        arguments = arranged(signature.layout, arrays, _ARGUMENTS)
        try:
            with np.errstate(all="ignore"):
                result = self.function(*arguments[:count])
                if isinstance(function, relax.Function):
                    results = _returned(_flat(result), function, is_imported)
                else:
                    results = _written(result, signature, arguments)
        except Exception as error:
            self.error = error
            return None
        self.has_judged = True
        return [Output(each, np.zeros(each.shape, bool)) for each in results]


def _flat(result: Any) -> list[np.ndarray]:
    if isinstance(result, tuple | list):
        return [array for each in result for array in _flat(each)]
    return [] if result is None else [np.asarray(result)]


def _written(result: Any, signature: Signature, arguments: Sequence[Any]) -> list[np.ndarray]:
    """Every buffer after the call. It gives those that change by name, or else the last ones."""
    pairs = zip(signature.parameters, arguments, strict=True)
    buffers = {each.name: array for each, array in pairs if each.kind == "tensor"}
    if not isinstance(result, dict):
        result = dict(zip(reversed(buffers), reversed(_flat(result)), strict=False))
    for name, values in result.items():
        if name not in buffers:
            raise ValueError(f'it gives "{name}", and the buffers are {", ".join(buffers)}')
        buffers[name][...] = np.asarray(values).astype(buffers[name].dtype)
    return [array.astype(dtypes.unpacked_dtype(array.dtype.name)) for array in buffers.values()]


def _returned(results: list[np.ndarray], function: Any, is_imported: bool) -> list[np.ndarray]:
    """numpy widens as it goes, so a result takes the dtype that is declared, within its kind.

    An importer may have declared the wrong one, so there only numpy's two defaults give way.
    """

    def declared(ty: Any) -> list[str]:
        if type(ty).__name__.startswith("Tuple"):
            return [dtype for each in ty.fields for dtype in declared(each)]
        return [str(getattr(ty, "dtype", ""))]

    def settled(array: np.ndarray, dtype: str) -> np.ndarray:
        given = array.dtype.name
        is_alike = any(given in kind and dtype in kind for kind in (dtypes.FLOATS, dtypes.INTEGERS))
        gives_way = is_alike and (given in ("float64", "int64") or not is_imported)
        return array.astype(dtypes.numpy_dtype(dtype)) if gives_way else array

    types = declared(getattr(function, "ret_ty", None) or function.ret_struct_info)
    return [*map(settled, results, types)] if len(types) == len(results) else results
