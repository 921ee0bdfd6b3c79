"""Spares operators whose compute definitions divide by an extent from ever seeing one of 0.

These fail while the definition is being built, before there is a loop to prune. What they give
for an empty operand needs no arithmetic: nothing, NaN, or the tensor that they would have updated.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax, te, tirx, topi
from tvm.script import relax as R

# These give NaN where they have nothing to average.
_AVERAGING = ("mean", "variance", "std")
# These are replaced only when their results are empty.
_DIVIDING = (
    *("sort", "argsort", "topk", "cumsum", "cumprod", "bucketize"),
    *("nn.layer_norm", "nn.group_norm", "nn.instance_norm", "nn.rms_norm"),
    *(f"nn.conv{rank}d{kind}" for rank in (1, 2, 3) for kind in ("", "_transpose")),
)
# By the position of their updates.
_UPDATING = {"index_put": 2, "scatter_elements": 2, "scatter_nd": 2}


def is_needed() -> bool:
    x = relax.Var("x", R.Tensor((0,), "float32"))
    builder = relax.BlockBuilder()
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(R.mean(x)))
    try:
        relax.transform.LegalizeOps()(builder.get())
    except tvm.error.InternalError:
        return True
    return False


def apply() -> None:
    @relax.expr_functor.mutator
    class Replacer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            return _replaced(self.builder_, self.visit_expr_post_order(call))

    def replace(mod: Any, _: object) -> Any:
        replacer = Replacer(mod)
        for name, func in mod.functions_items():
            if isinstance(func, relax.Function) and _has_empty_operand(func):
                replacer.builder_.update_func(name, replacer.visit_expr(func))
        return replacer.builder_.get()

    first = tvm.transform.module_pass(replace, opt_level=0, name="ReplaceEmptyOperators")

    def preceded(make: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: tvm.transform.Sequential([first, make(*args, **kwargs)])

    relax.transform.LegalizeOps = preceded(relax.transform.LegalizeOps)
    relax.backend.DispatchSortScan = preceded(relax.backend.DispatchSortScan)
    # The ONNX importer calls this definition itself, with no Relax operator in between.
    topi.nn.circular_pad = _sparing_empty_results(topi.nn.circular_pad)


def _sparing_empty_results(circular_pad: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(circular_pad)
    def pad(data: Any, pad_before: Any, pad_after: Any = None, **options: Any) -> Any:
        plain = topi.nn.pad(data, pad_before, pad_after)
        return (
            plain
            if _has_zero(plain.shape)
            else circular_pad(data, pad_before, pad_after, **options)
        )

    return pad


def _has_empty_operand(func: Any) -> bool:
    nodes: list[Any] = []
    relax.analysis.post_order_visit(func, nodes.append)
    calls = [node for node in nodes if isinstance(node, relax.Call)]
    return any(_is_empty(_type(operand)) for call in calls for operand in call.args)


def _replaced(builder: Any, call: Any) -> Any:
    name = call.op.name.removeprefix("relax.") if isinstance(call.op, tvm.ir.Op) else ""
    if name in _UPDATING and _is_empty(_type(call.args[_UPDATING[name]])):
        return call.args[0]
    if name == "nn.batch_norm" and _is_empty(_type(call.args[0])):
        data, _, _, *statistics = call.args
        if call.attrs.training:
            statistics = [_filled(builder, data, [_type(running)]) for running in statistics]
        return relax.Tuple([data, *statistics])
    if name not in _AVERAGING + _DIVIDING:
        return call
    results = list(getattr(_type(call), "fields", [_type(call)]))
    if (name in _AVERAGING and _is_empty(_type(call.args[0]))) or all(map(_is_empty, results)):
        return _filled(builder, call.args[0], results)
    return call


def _filled(builder: Any, operand: Any, results: list[Any]) -> Any:
    """Tensors of NaN, which is 0 / 0. An integer one has no elements, or no defined value."""

    def fill(result: Any) -> Any:
        dtype = str(result.dtype)
        value = tirx.const(math.nan if "float" in dtype else 0, dtype)
        # Naming the operand keeps constant folding away, and tells the function its symbols.
        return builder.call_te(
            lambda _, shape: te.compute(shape, lambda *_: value),
            operand,
            list(result.shape.values),
            primfunc_name_hint="of_nothing",
        )

    return relax.Tuple([*map(fill, results)]) if results[1:] else fill(results[0])


def _is_empty(tensor: Any) -> bool:
    return _has_zero(getattr(getattr(tensor, "shape", None), "values", ()))


def _has_zero(extents: Any) -> bool:
    return any(isinstance(extent, tirx.IntImm) and extent.value == 0 for extent in extents)


def _type(expr: Any) -> Any:
    return expr.struct_info if hasattr(expr, "struct_info") else expr.ty


if is_needed():
    apply()
