"""Writes out, lane by lane, the statements whose vectors the code generator cannot print."""

import functools
from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx
from tvm.ir import TensorLoad

from fuzz.fixes.codegen._kernels import (
    ACCESSES,
    access_to,
    all_of,
    before_scalar_fixes,
    buffer_like,
    buffers_in,
    dtype_of,
    element_of,
    lanes_of,
    replace_in,
    split_dtype,
)
from fuzz.fixes.kit import buffer_of

_STATEMENTS = (tirx.BufferStore, tirx.Bind)


def lane_by_lane(is_misprinted: Callable[[Any], bool]) -> Any:
    """Makes a fix of a test, which is asked about each vector expression and each vector store."""

    @functools.wraps(is_misprinted)
    def repair(kernel: Any) -> Any:
        if not any(map(is_misprinted, _vectors_in_kernel(kernel))):
            return kernel
        lanes = _Lanes(is_misprinted)
        rules = (_STATEMENTS, lanes.statement), (tirx.Shuffle, lanes.picked)
        return replace_in(_with_scalar_buffers(kernel), *rules)

    return before_scalar_fixes(repair)


def is_one_access(access: Any) -> bool:
    """Whether it is printed through a pointer to a vector, and not as a gather or a scatter."""
    index = access.indices[0]
    if not isinstance(index, tirx.Ramp):
        return lanes_of(index) == 1
    if not (isinstance(index.stride, tirx.IntImm) and index.stride.value == 1):
        return False
    if isinstance(access, tirx.BufferStore):
        return True
    starts = tvm.sym.Analyzer().modular_set(index.base)
    return not (starts.coeff % lanes_of(index) or starts.base % lanes_of(index))


def is_wide_gather(node: Any) -> bool:
    is_wide = isinstance(node, TensorLoad) and lanes_of(node) > 4
    return is_wide and not is_one_access(node) and has_cuda_type(node.indices[0])


def has_cuda_type(vector: Any) -> bool:
    element, lanes = split_dtype(dtype_of(vector))
    if element in ("float16", "bfloat16"):
        return lanes in (2, 4, 6, 8)
    if element.startswith("float8"):
        return lanes in (2, 4, 8, 16)
    bits = 64 if element == "bool" else tvm.DataType(element).bits
    # The types of less than a byte have rules of their own.
    return bits < 8 or lanes <= 4 or lanes in {8: (8, 16), 16: (6, 8), 32: (6, 8)}.get(bits, ())


@functools.lru_cache(maxsize=256)
def _vectors_in_kernel(kernel: Any) -> list[Any]:
    return [each for part in all_of(kernel.body, _STATEMENTS) for each in _vectors_in(part)]


def _vectors_in(statement: Any) -> list[Any]:
    """Those that are printed. The index of a single access is not, nor that of a wide gather."""
    found = []

    def note(node: Any) -> Any:
        if lanes_of(node) == 1:
            return tvm_ffi.WalkResult.SKIP
        found.append(node)
        if is_wide_gather(node):
            return tvm_ffi.WalkResult.SKIP
        if isinstance(node, ACCESSES) and is_one_access(node):
            if isinstance(node, tirx.BufferStore):
                walk(node.value)
            return tvm_ffi.WalkResult.SKIP
        return None

    def walk(node: Any) -> None:
        tvm_ffi.structural_walk(node, ((tvm.ir.Expr, tirx.BufferStore), note), order="pre")

    walk(statement.value if isinstance(statement, tirx.Bind) else statement)
    return found


def _with_scalar_buffers(kernel: Any) -> Any:
    """StorageRewrite gives a buffer vector elements if it is only used a vector at a time."""
    scalar, widths = {}, {}
    for old in buffers_in(kernel):
        element, lanes = split_dtype(str(old.dtype))
        if lanes > 1 and tvm.DataType(element).bits >= 8:
            scalar[old] = buffer_like(old, old.shape[0] * lanes, element)
            widths[scalar[old]] = lanes

    def access(node: Any) -> Any:
        if not (lanes := widths.get(buffer_of(node))):
            return node
        start = node.indices[0] * lanes
        index = tirx.Ramp(start, tirx.const(1, dtype_of(start)), lanes)
        return access_to(buffer_of(node), index, like=node)

    rules = (tirx.Var, lambda var: scalar.get(var, var)), (ACCESSES, access)
    return replace_in(kernel, *rules) if scalar else kernel


class _Lanes:
    def __init__(self, is_misprinted: Callable[[Any], bool]) -> None:
        self._is_misprinted = is_misprinted
        # For each vector variable that is gone, the variable of each lane.
        self._scalars: dict[Any, dict[int, Any]] = {}

    def statement(self, node: Any) -> Any:
        if not any(self._must_go(each) for each in _vectors_in(node)):
            return node
        lanes = range(lanes_of(node.value))
        values = {n: tirx.Var(f"lane{n}", element_of(node.value)) for n in lanes}
        # A vector is read whole before any of it is written.
        binds = [tirx.Bind(values[n], self._lane(node.value, n)) for n in lanes]
        if isinstance(node, tirx.Bind):
            self._scalars[node.var] = values
            return tirx.SeqStmt(binds)
        indices = [self._lane(node.indices[0], n) for n in lanes]
        stores = [tirx.BufferStore(node.buffer, values[n], [indices[n]]) for n in lanes]
        return tirx.SeqStmt([*binds, *stores])

    def picked(self, shuffle: Any) -> Any:
        """Another fix may have left a lane of a variable that is now gone."""
        is_gone = lanes_of(shuffle) == 1 and shuffle.vectors[0] in self._scalars
        return self._scalars[shuffle.vectors[0]][int(shuffle.indices[0])] if is_gone else shuffle

    def _must_go(self, node: Any) -> bool:
        return (isinstance(node, tirx.Var) and node in self._scalars) or self._is_misprinted(node)

    def _lane(self, node: Any, n: int) -> Any:
        def of(*parts: Any) -> list[Any]:
            return [self._lane(part, n) for part in parts]

        match node:
            case _ if lanes_of(node) == 1:
                return node
            case tirx.Ramp():
                return node.base + node.stride * tirx.const(n, dtype_of(node.stride))
            case tirx.Broadcast():
                return node.value
            case tirx.Var() if node in self._scalars:
                return self._scalars[node][n]
            case TensorLoad() if lanes_of(node.indices[0]) > 1:
                return tirx.BufferLoad(node.source, of(*node.indices))
            case tirx.Cast():
                return tirx.Cast(element_of(node), *of(node.value))
            case tirx.Select():
                return tirx.Select(*of(node.condition, node.true_value, node.false_value))
            case tirx.Let():
                var = tirx.Var(node.var.name, element_of(node.var))
                self._scalars[node.var] = {n: var}
                body = tvm_ffi.structural_map(
                    *of(node.body), (tirx.Var, lambda each: var if each.same_as(node.var) else each)
                )
                return tirx.Let(var, *of(node.value), body)
            case tvm.ir.Call() if all(lanes_of(each) in (1, lanes_of(node)) for each in node.args):
                return tvm.ir.Call(node.op, of(*node.args), node.attrs, ret_ty=element_of(node))
            case _ if hasattr(node, "a"):
                return type(node)(*of(node.a, *[node.b] if hasattr(node, "b") else []))
        return tirx.Shuffle([node], [n])
