"""A load or store of one int1, int4 or uint4 element moves the whole 32-bit word that holds it.

So the element's place in that word is ignored, and threads that store neighbours race.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from fuzz.fixes.codegen._kernels import (
    ELEMENTS_IN_WORD,
    all_of,
    before_codegen,
    buffers_in,
    calls,
    dtype_of,
    replace_in,
)

ENTRY = "de3b20"
FAULT = "src/target/source/codegen_c.cc", "CodeGenC::GetBufferRef"


@before_codegen
def element_by_element(kernel: Any) -> Any:
    if not any(str(each.dtype) in ELEMENTS_IN_WORD for each in buffers_in(kernel)):
        return kernel
    written = {store.buffer for store in all_of(kernel.body, tirx.BufferStore)}
    # Each load that was replaced, by what took its place.
    loads = {}

    def load(node: Any) -> Any:
        if dtype_of(node) not in ELEMENTS_IN_WORD:
            return node
        element = _extracted(node, is_shared=node.source in written and _is_shared(node.source))
        loads[element] = node
        return element

    def address(call: Any) -> Any:
        if not (calls(call, "tirx.address_of") and call.args[0] in loads):
            return call
        return tvm.ir.Call(call.op, [loads[call.args[0]]], ret_ty=call.ty)

    rules = (tvm.ir.TensorLoad, load), (tvm.ir.Call, address), (tirx.BufferStore, _inserted)
    edited = replace_in(kernel, *rules)
    return kernel if tvm_ffi.structural_equal(edited, kernel) else edited


def _is_shared(buffer: Any) -> bool:
    return bool(buffer.scope() != "local")


def _place(element: Any) -> tuple[Any, int]:
    """The element's first bit in its word, and its width."""
    count = ELEMENTS_IN_WORD[dtype_of(element)]
    return tirx.Cast("uint32", element.indices[0] & (count - 1)) * (32 // count), 32 // count


def _atomic(name: str, element: Any, operand: Any) -> Any:
    words = tvm.ir.PointerType(tvm.ir.PrimType("uint32"))
    pointer = tvm.ir.Call(
        tvm.ir.Op.get("tirx.reinterpret"), [tirx.address_of(element)], ret_ty=words
    )
    return tirx.call_extern("uint32", name, pointer, operand)


def _extracted(element: Any, is_shared: bool) -> Any:
    first, width = _place(element)
    # Another thread may be storing a neighbour.
    word = _atomic("atomicOr", element, tirx.const(0, "uint32")) if is_shared else element
    at_top = tirx.Cast("uint32", word) << (32 - width - first)
    wide = "uint32" if dtype_of(element) == "uint4" else "int32"
    return tirx.Cast(dtype_of(element), tirx.Cast(wide, at_top) >> (32 - width))


def _inserted(store: Any) -> Any:
    if dtype_of(store) not in ELEMENTS_IN_WORD:
        return store
    element = tirx.BufferLoad(store.buffer, store.indices)
    first, width = _place(element)
    mask = tirx.const(2**width - 1, "uint32") << first
    bits = tirx.Var("bits", "uint32")
    if _is_shared(store.buffer):
        updates = _atomic("atomicAnd", element, ~mask), _atomic("atomicOr", element, bits)
        steps = [tirx.Evaluate(each) for each in updates]
    else:
        word = tirx.Cast(dtype_of(store), tirx.Cast("uint32", element) & ~mask | bits)
        steps = [tirx.BufferStore(store.buffer, word, store.indices)]
    return tirx.SeqStmt([tirx.Bind(bits, tirx.Cast("uint32", store.value) << first & mask), *steps])
