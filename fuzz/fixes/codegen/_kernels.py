"""Edits kernels on their way into the CUDA code generator."""

import functools
from collections.abc import Callable
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

# Before 0.27 it has another name, so the fixes that need these helpers stand down.
from tvm.ir import TensorLoad
from tvm.support import nvcc

from fuzz.fixes.kit import around, around_global

KernelEdit = Callable[[Any], Any]
ACCESSES = (TensorLoad, tirx.BufferStore)
# How many elements of each packed type a 32-bit word holds.
ELEMENTS_IN_WORD = {"int1": 32, "int4": 8, "uint4": 8}


def before_codegen(repair: KernelEdit) -> Any:
    """`repair(kernel)` returns each kernel, or another, just before it is printed."""
    return _on_kernels(functools.partial(around_global, "target.build.cuda"), repair)


def before_scalar_fixes(repair: KernelEdit) -> Any:
    """As `before_codegen`, but earlier, so that those fixes see the scalars that this one makes."""
    return _on_kernels(functools.partial(around, "tvm.tirx.build:codegen_build"), repair)


def _on_kernels(wrap: Callable[..., Any], repair: KernelEdit) -> Any:
    def edited(mod: Any) -> Any:
        for name, old in mod.functions_items():
            if not (new := repair(old)).same_as(old):
                mod = mod.clone()
                mod[name] = new
        return mod

    @wrap(when=lambda mod, target: target.kind.name == "cuda" and edited(mod) is not mod)  # type: ignore[untyped-decorator]
    @functools.wraps(repair)
    def generate(usual: Any, mod: Any, target: Any) -> Any:
        return usual(edited(mod), target)

    return generate


def all_of(node: Any, kinds: Any) -> list[Any]:
    """The nodes of those kinds, leaves first."""
    found: list[Any] = []
    tvm_ffi.structural_walk(node, (kinds, found.append))
    return found


def replace_in(kernel: Any, *rules: tuple[Any, Callable[[Any], Any]]) -> Any:
    """As the kit's `rewrite`, with several pairs of kinds and what replaces them."""
    body = tvm_ffi.structural_map(kernel.body, list(rules))
    return kernel if body.same_as(kernel.body) else kernel.with_body(body)


def access_to(buffer: Any, index: Any, *, like: Any) -> Any:
    """The same load or store, elsewhere."""
    if isinstance(like, TensorLoad):
        return tirx.BufferLoad(buffer, [index])
    return tirx.BufferStore(buffer, like.value, [index])


def buffer_like(buffer: Any, size: Any, dtype: str) -> Any:
    return tirx.decl_buffer(
        (size,), dtype, buffer.name, scope=buffer.scope(), data_alignment=buffer.data_alignment
    )


def dtype_of(node: Any) -> str:
    """Of an expression, or of what a store writes. It is empty for a pointer or a buffer."""
    ty = (node.value if isinstance(node, tirx.BufferStore) else node).ty
    return str(ty.dtype) if isinstance(ty, tvm.ir.PrimType) else ""


@functools.cache
def split_dtype(dtype: str) -> tuple[str, int]:
    """That of one lane, and the number of lanes."""
    element, _, lanes = dtype.rpartition("x")
    return (element, int(lanes)) if lanes.isdigit() and element else (dtype, 1)


def element_of(node: Any) -> str:
    return split_dtype(dtype_of(node))[0]


def lanes_of(node: Any) -> int:
    return split_dtype(dtype_of(node))[1]


def with_lanes_of(node: Any, element: str) -> str:
    return element if lanes_of(node) == 1 else f"{element}x{lanes_of(node)}"


def calls(node: Any, operator: str) -> bool:
    return isinstance(node, tvm.ir.Call) and getattr(node.op, "name", "") == operator


@functools.lru_cache(maxsize=256)
def buffers_in(kernel: Any) -> list[Any]:
    """Those that it allocates or declares."""
    return [each.buffer for each in all_of(kernel.body, (tirx.AllocBuffer, tirx.DeclBuffer))]


def constant_like(node: Any, value: float) -> Any:
    """Of the same dtype and lanes."""
    scalar = tirx.const(value, element_of(node))
    return scalar if lanes_of(node) == 1 else tirx.Broadcast(scalar, lanes_of(node))


def bits_of(node: Any) -> Any:
    unsigned = f"uint{tvm.DataType(element_of(node)).bits}"
    return tirx.reinterpret(with_lanes_of(node, unsigned), node)


def emulates_bfloat16(func: Any) -> bool:
    target = func.attrs.get("target")
    if target is None or target.kind.name != "cuda":
        return True
    return not nvcc.have_bf16(nvcc.get_target_compute_version(target))
