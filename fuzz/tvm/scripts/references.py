"""A script's own function `reference`, which says in numpy what its program should compute."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax

from fuzz.tvm.scripts.signature import Signature
from generators import dtypes
from generators.handling import arranged
from oracles.interpreter import Output
from triage.classify.mistakes import with_its_line
from triage.classify.tracebacks import Raised

# Copies, since it may write to them.
_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "tensor": np.copy,
    "vectors": np.copy,
    "scalar": np.ndarray.item,
    "shape": lambda array: tuple(array.tolist()),
    "tuple": tuple,
}


class Reference:
    def __init__(self, variables: dict[str, Any]) -> None:
        self.function = variables.get("reference")
        self.has_judged = False
        # The last that it has raised.
        self.error: BaseException | None = None
        self._fitted, self._unfitted = False, list[str]()

    def complaint(self, *, has_met_every_program: bool) -> str:
        """Why it has been of no use."""
        if self.function is None or self.has_judged:
            return ""
        if not callable(self.function):
            kind = type(self.function).__name__
            return f"`reference` is a {kind}, not a function. Make it one, or give it another name"
        if self.error:
            return self.failure()
        if not has_met_every_program:
            return ""
        if self._fitted:
            return "`reference` returns nothing and writes no buffer. Return what is expected"
        wanted = " or ".join(dict.fromkeys(self._unfitted))
        if not wanted:
            return "`reference` has no program that it can be called for. Give it another name"
        return f"`reference` cannot be called with {wanted}. Give it those parameters"

    def failure(self) -> str:
        assert self.error is not None
        return f"in `reference`, {with_its_line(Raised.of(self.error))}"

    def fits(self, function: Any, signature: Signature) -> bool:
        return self._count(function, signature) is not None

    def _count(self, function: Any, signature: Signature) -> int | None:
        """How many arguments it takes. It may do without a PrimFunc's last buffers."""
        most = len(signature.layout)
        if not callable(self.function):
            return None
        for count in range(most, most - 1 if isinstance(function, relax.Function) else 0, -1):
            try:
                inspect.signature(self.function).bind(*range(count))
            except TypeError:
                continue
            except ValueError:  # One that is written in C does not say what it takes.
                pass
            self._fitted = True
            return count
        self._unfitted.append(f"({', '.join(each.name for each in signature.parameters)})")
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
        except (Exception, SystemExit) as error:
            self.error = error
            return None
        # One that works in place may find a call's outputs right already.
        before = signature.tensors(arrays)
        self.has_judged |= result is not None or not all(map(np.array_equal, results, before))
        return [Output(each, np.zeros(each.shape, bool)) for each in results]


def _flat(result: Any) -> list[np.ndarray]:
    if isinstance(result, tuple | list):
        return [array for each in result for array in _flat(each)]
    if result is None:
        return []
    array = np.asarray(result.numpy() if isinstance(result, tvm.runtime.Tensor) else result)
    if array.dtype.kind in "OSU":
        raise TypeError(f"it gives a {type(result).__name__} where an array is wanted")
    return [array]


def _written(result: Any, signature: Signature, arguments: Sequence[Any]) -> list[np.ndarray]:
    """Every buffer after the call. It gives those that change by name, or else the last ones."""
    pairs = zip(signature.parameters, arguments, strict=True)
    buffers = {each.name: array for each, array in pairs if each.kind == "tensor"}
    if isinstance(result, dict) and not result:
        raise ValueError("it gives no buffer")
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
    if not results or (len(types) != len(results) and all(types) and not is_imported):
        raise ValueError(f"it gives {len(results)} arrays, and the function returns {len(types)}")
    return [*map(settled, results, types)] if len(types) == len(results) else results
