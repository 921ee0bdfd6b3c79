"""FuseTIR wants all the kernels that touch a tensor to spell its shape alike.

It fails where one has a symbol for a constant extent, or a constant of another integer type.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx

from fuzz.fixes.kit import before_pass
from fuzz.fixes.relax._bindings import (
    bound_values,
    buffers_and_tensors,
    call_on,
    is_relax_call,
    known_extents,
    rebound,
    reshaped_buffer,
    with_parameter_shapes,
)

ENTRY = "6eb309"
FAULT = "src/relax/transform/fuse_tir.cc", "RelaxToTIRVarMapCollector::CollectVarMapping"


@before_pass("tvm.relax.transform:FuseTIR", of=tvm.IRModule)
def spelled_as_the_tensors(mod: Any) -> Any:
    groups = {
        name: calls
        for name, function in mod.functions_items()
        if isinstance(function, relax.Function)
        and "Primitive" in function.attrs
        and _disagree(mod, calls := _kernel_calls(function))
    }
    if not groups:
        return mod
    outer = relax.BlockBuilder(mod)

    def to_a_copy(builder: Any, call: Any) -> Any:
        name = call.args[0]
        copy = outer.add_func(_fitted(mod[name], call), name.name_hint)
        return call_on(call, copy, *call.args[1:])

    for name, calls in groups.items():
        outer.update_func(name, rebound(mod[name], dict.fromkeys(calls, to_a_copy)))
    return outer.get()


def _kernel_calls(function: Any) -> dict[Any, Any]:
    values = bound_values(function).items()
    return {
        key: each for key, each in values if is_relax_call(each, "call_tir", "call_tir_inplace")
    }


def _disagree(mod: Any, calls: dict[Any, Any]) -> bool:
    types: dict[Any, Any] = {}
    for result, call in calls.items():
        tensors = [*call.args[1].fields, result]
        for tensor, buffer in zip(tensors, mod[call.args[0]].params, strict=False):
            is_buffer = isinstance(buffer.ty, tirx.BufferType)
            if is_buffer and not tvm_ffi.structural_equal(
                types.setdefault(tensor, buffer.ty), buffer.ty
            ):
                return True
    return False


def _fitted(kernel: Any, call: Any) -> Any:
    def with_symbols_given(buffer: Any, tensor: Any) -> Any:
        extents = zip(buffer.shape, tensor.shape.values, strict=True)
        shape = [
            given.astype(own.ty.dtype) if isinstance(own, tirx.Var) and own not in passed else own
            for own, given in extents
        ]
        return reshaped_buffer(buffer, shape)

    passed, pairs = set(kernel.params), buffers_and_tensors(kernel, call)
    kernel = kernel.specialize({pair[0]: with_symbols_given(*pair) for pair in pairs})
    shapes = {buffer: known_extents(tensor) for buffer, tensor in buffers_and_tensors(kernel, call)}
    return with_parameter_shapes(kernel, shapes).without_attr("global_symbol")
