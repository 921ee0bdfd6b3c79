"""Reading and rewriting the bindings of Relax functions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, tirx


def bound_values(function: Any) -> dict[Any, Any]:
    """The value of each variable, those of branches included."""
    return {each.var: each.value for each in _bindings_under(function.body)}


def _bindings_under(sequence: Any) -> Iterator[Any]:
    for block in sequence.blocks:
        for binding in block.bindings:
            if isinstance(binding.value, relax.If):
                yield from _bindings_under(binding.value.true_branch)
                yield from _bindings_under(binding.value.false_branch)
            yield binding


def is_relax_call(value: Any, *operators: str) -> bool:
    op = value.op if isinstance(value, relax.Call) else None
    return isinstance(op, tvm.ir.Op) and op.name.removeprefix("relax.") in operators


def known_extents(tensor_type: Any) -> list[Any] | None:
    shape = getattr(tensor_type, "shape", None)
    return list(shape.values) if isinstance(shape, relax.ShapeExpr) else None


def are_same_extents(first: Any, second: Any) -> bool:
    return bool(tvm_ffi.structural_equal(list(first), list(second)))


def rebound(function: Any, makers: Mapping[Any, Callable[[Any, Any], Any]]) -> Any:
    """With each of those variables bound to `make(builder, its old value)`."""
    if not makers:
        return function

    @relax.expr_functor.mutator
    class Rebinder(relax.PyExprMutator):  # type: ignore[misc]
        def visit_var_binding_(self, binding: Any) -> None:
            if binding.var in makers:
                value = makers[binding.var](self.builder_, self.visit_expr(binding.value))
                binding = relax.VarBinding(binding.var, self.builder_.normalize(value))
            super().visit_var_binding_(binding)

    return Rebinder().visit_expr(function)


def call_on(call: Any, *operands: Any) -> Any:
    return relax.Call(call.op, list(operands), call.attrs, call.ty_args)


def parallel_matmuls(values: dict[Any, Any]) -> list[dict[Any, Any]]:
    """The groups of products that share their left operand."""
    groups: defaultdict[Any, dict[Any, Any]] = defaultdict(dict)
    for variable, value in values.items():
        if is_relax_call(value, "matmul"):
            groups[value.args[0]][variable] = value
    return [group for group in groups.values() if len(group) > 1]


def buffers_and_tensors(kernel: Any, call: Any) -> list[tuple[Any, Any]]:
    """Each buffer of a kernel, with the type of the tensor that a `call_tir` gives for it."""
    results = list(getattr(call.ty, "fields", [call.ty]))
    if is_relax_call(call, "call_tir_inplace"):
        places = zip(results, call.attrs.inplace_indices, strict=True)
        results = [result for result, index in places if index < 0]
    types = [*(operand.ty for operand in call.args[1].fields), *results]
    return [
        (buffer, tensor)
        for buffer, tensor in zip(kernel.params, types, strict=False)
        if isinstance(buffer.ty, tirx.BufferType) and known_extents(tensor) is not None
    ]


def reshaped_buffer(buffer: Any, shape: Any) -> Any:
    return tirx.decl_buffer(
        shape,
        buffer.dtype,
        buffer.name,
        strides=buffer.strides,
        elem_offset=buffer.elem_offset,
        scope=buffer.scope(),
        data_alignment=buffer.data_alignment,
        offset_factor=buffer.offset_factor,
        layout=None,
    )


def with_parameter_shapes(kernel: Any, shapes: dict[Any, Any]) -> Any:
    """The new shapes must be other spellings of the old ones."""
    new = {buffer: reshaped_buffer(buffer, shape) for buffer, shape in shapes.items()}
    return tvm_ffi.structural_map(kernel, (tirx.Var, lambda each: new.get(each, each)))


def kernels_of_temporaries(mod: Any) -> Iterator[tuple[Any, Any]]:
    """The kernel and the call of each `call_tir` that RewriteDataflowReshape looks at."""
    for function in mod.functions.values():
        if isinstance(function, relax.Function):
            for variable, value in bound_values(function).items():
                if isinstance(variable, relax.DataflowVar) and is_relax_call(value, "call_tir"):
                    yield value.args[0], value


def with_kernels_kept(run: Callable[[Any], Any], mod: Any, names: list[Any]) -> Any:
    """Runs RewriteDataflowReshape so that it takes none of those kernels for a reshape."""
    shown = mod.clone()
    for name in names:
        shown[name] = mod[name].with_body(tirx.Evaluate(0))
    result = run(shown).clone()
    for name in names:
        result[name] = mod[name]
    return result
