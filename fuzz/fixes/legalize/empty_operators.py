"""Many compute definitions divide by an extent while they are built, and so fail on one of 0.

Sorts, scans, norms, means, scatters, grouped convolutions and circular padding all do. What they
give for an empty operand needs no arithmetic: nothing, NaN, or the tensor that they would update.
"""

import math
from typing import Any

import tvm
from tvm import relax, te, tirx, topi

from fuzz.fixes.kit import around, before_pass
from fuzz.fixes.tir._sblocks import has_zero_extent

ENTRY = "1c8aac"
FAULT = "python/tvm/topi/gpu/sort.py", "_sort_init"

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


@before_pass("tvm.relax.transform:LegalizeOps", of=tvm.IRModule)
@before_pass("tvm.relax.backend:DispatchSortScan", of=tvm.IRModule)
def as_their_results(mod: Any, *_: Any, **__: Any) -> Any:
    functions = {
        name: func
        for name, func in mod.functions_items()
        if isinstance(func, relax.Function) and _has_empty_operand(func)
    }
    if not functions:
        return mod
    replaced = []

    @relax.expr_functor.mutator
    class Replacer(relax.PyExprMutator):  # type: ignore[misc]
        def visit_call_(self, call: Any) -> Any:
            call = self.visit_expr_post_order(call)
            if (result := _replaced(self.builder_, call)) is not call:
                replaced.append(call)
            return result

    replacer = Replacer(mod)
    for name, func in functions.items():
        replacer.builder_.update_func(name, replacer.visit_expr(func))
    return replacer.builder_.get() if replaced else mod


def _pads_to_nothing(data: Any, pad_before: Any, pad_after: Any = None, **_: Any) -> bool:
    return has_zero_extent(topi.nn.pad(data, pad_before, pad_after).shape)


# The ONNX importer calls this definition itself, with no Relax operator in between.
@around("tvm.topi.nn:circular_pad", when=_pads_to_nothing)
def as_plain_padding(_: Any, data: Any, pad_before: Any, pad_after: Any = None, **__: Any) -> Any:
    return topi.nn.pad(data, pad_before, pad_after)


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
    return has_zero_extent(getattr(getattr(tensor, "shape", None), "values", ()))


def _type(expr: Any) -> Any:
    return expr.struct_info if hasattr(expr, "struct_info") else expr.ty
