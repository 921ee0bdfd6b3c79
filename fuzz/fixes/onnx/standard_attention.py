"""The importer takes ONNX's own Attention for Microsoft's operator of that name.

It ignores a node's domain, and so looks for the other's attributes.
"""

import math
from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers, onnx_same, onnx_shape

ENTRY = "ada1b8"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Attention._impl_v1"


@around_onnx("Attention", when=lambda node: node.opset >= 23 and "num_heads" not in node.attrs)
def by_its_definition(node: OnnxNode) -> Any:
    op, emit, dtype = relax.op, node.builder.emit, node.dtype()
    q = _by_head(node, 0, "q_num_heads")
    k, v = (_by_head(node, index, "kv_num_heads") for index in (1, 2))
    if node[4] is not None:
        k, v = emit(op.concat([node[4], k], 2)), emit(op.concat([node[5], v], 2))
    (batch, heads, rows, depth), (_, shared, columns, _) = onnx_shape(q), onnx_shape(k)

    def wide(x: Any) -> Any:
        """For each head of the query, and in float32 at least."""
        x = x if onnx_same(heads, shared) else op.repeat(x, heads // shared, 1)
        return op.astype(x, inner)

    inner = "float64" if dtype == "float64" else "float32"
    zero, lowest = relax.const(0, inner), relax.const(-math.inf, inner)
    scale = relax.const(node.attrs.get("scale") or depth**-0.5, inner)
    keys = op.permute_dims(wide(k), [0, 1, 3, 2])
    scores = capped = emit(op.multiply(op.matmul(op.astype(q, inner), keys), scale))
    if node.attrs.get("softcap", 0) > 0:
        cap = relax.const(node.attrs["softcap"], inner)
        capped = emit(op.multiply(op.tanh(op.divide(scores, cap)), cap))
    biased = capped
    if (mask := node[3]) is not None:
        is_bool = node.dtype(3) == "bool"
        bias = emit(op.where(mask, zero, lowest) if is_bool else op.astype(mask, inner))
        *leading, given = onnx_shape(bias)
        if onnx_all_numbers([given, columns]) and given < columns:
            bias = op.concat([bias, op.full([*leading, columns - given], lowest)], -1)
        biased = op.add(biased, bias)
    for visible in _visibilities(node, rows, columns):
        biased = op.where(visible, biased, lowest)
    biased = emit(biased)
    # A row that sees no key gives zeros.
    is_blind = op.logical_not(
        op.greater(op.sum(op.astype(op.not_equal(biased, lowest), inner), -1, True), zero)
    )
    weights = emit(op.where(is_blind, zero, op.nn.softmax(biased)))
    result = op.astype(op.matmul(weights, wide(v)), dtype)
    if len(node.shape()) == 3:
        result = op.reshape(emit(op.permute_dims(result, [0, 2, 1, 3])), [batch, rows, -1])
    shown = (scores, capped, biased, weights)[node.attrs.get("qk_matmul_output_mode", 0)]
    outputs = [result, k, v, op.astype(shown, dtype)][: node.output_count]
    return relax.Tuple(outputs) if len(outputs) > 1 else result


def _by_head(node: OnnxNode, index: int, count: str) -> Any:
    if len(node.shape(index)) == 4:
        return node[index]
    apart = relax.op.reshape(node[index], [*node.shape(index)[:2], node.attrs[count], -1])
    return node.builder.emit(relax.op.permute_dims(apart, [0, 2, 1, 3]))


def _visibilities(node: OnnxNode, rows: Any, columns: Any) -> list[Any]:
    """The conditions on which a query sees a key."""
    op, found = relax.op, []
    past = 0 if node[4] is None else node.shape(4)[2]
    key = op.arange(0, columns, dtype="int64")
    query = op.expand_dims(op.arange(past, past + rows, dtype="int64"), 1)
    if node[6] is not None:
        valid = op.expand_dims(node[6], [1, 2, 3])
        found.append(op.less(key, valid))
        query = op.add(op.expand_dims(op.arange(-rows, 0, dtype="int64"), 1), valid)
    ahead = 0 if node.attrs.get("is_causal") else node.attrs.get("right_window_size", -1)
    if ahead >= 0:
        found.append(op.less_equal(key, op.add(query, relax.const(ahead, "int64"))))
    if (behind := node.attrs.get("left_window_size", -1)) >= 0:
        found.append(op.less_equal(query, op.add(key, relax.const(behind, "int64"))))
    return found
