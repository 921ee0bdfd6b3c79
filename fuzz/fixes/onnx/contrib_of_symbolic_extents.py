"""The converters of com.microsoft's Attention and EmbedLayerNormalization need constant extents.

They read each extent of the first input as a number, so a symbolic batch or length fails.
"""

import functools
from typing import Any

from tvm import relax

from fuzz.fixes.onnx._helpers import OnnxNode, around_onnx, onnx_all_numbers

ENTRY = "a07c5d"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "Attention._impl_v1"

_REFUSED = {"do_rotary", "past_present_share_buffer", "scale", "unidirectional"}


def _is_symbolic_attention(node: OnnxNode) -> bool:
    is_refused = _REFUSED & set(node.attrs) or node[4] is not None or node[6] is not None
    is_masked_so = node[3] is None or len(node.shape(3)) in (2, 3)
    is_symbolic = not onnx_all_numbers(node.shape())
    return "num_heads" in node.attrs and is_symbolic and is_masked_so and not is_refused


@around_onnx("Attention", when=_is_symbolic_attention)
def attention(node: OnnxNode) -> Any:
    (batch, length, _), heads = node.shape(), node.attrs["num_heads"]
    sizes = node.attrs.get("qkv_hidden_sizes", [node.shape(1)[1] // 3] * 3)
    joined = relax.op.linear(node[0], relax.op.permute_dims(node[1]), node[2])
    parts = node.builder.emit(relax.op.split(joined, [sizes[0], sizes[0] + sizes[1]], 2))
    q, k, v = (
        relax.op.reshape(parts[i], [batch, length, heads, sizes[i] // heads]) for i in range(3)
    )
    bias = node[5]
    if node[3] is not None:
        hidden = relax.op.equal(node[3], relax.const(0, node.dtype(3)))
        values = node.attrs.get("mask_filter_value", -10000.0), 0
        mask = relax.op.where(hidden, *(relax.const(each, node.dtype()) for each in values))
        mask = relax.op.expand_dims(mask, [1, 2] if len(node.shape(3)) == 2 else [1])
        bias = mask if bias is None else relax.op.add(bias, mask)
    result = relax.op.reshape(relax.op.nn.attention(q, k, v, bias), [batch, length, sizes[2]])
    return relax.Tuple([result, relax.const(0, "float32")])


@around_onnx("EmbedLayerNormalization", when=lambda node: not onnx_all_numbers(node.shape()))
def embedding(node: OnnxNode) -> Any:
    words, segments, word_table, position_table, segment_table, gamma, beta, mask, positions = (
        node[index] for index in range(9)
    )
    batch, length = node.shape()
    if positions is None:
        positions = relax.op.arange(0, length, dtype="int64")
    looked_up = (word_table, words), (position_table, positions), (segment_table, segments)
    rows = [relax.op.take(table, ids, axis=0) for table, ids in looked_up if ids is not None]
    epsilon = node.attrs.get("epsilon", 1e-12)
    result = relax.op.nn.layer_norm(functools.reduce(relax.op.add, rows), gamma, beta, -1, epsilon)
    counts = relax.op.zeros([batch], "int32") if mask is None else relax.op.sum(mask, axis=1)
    return relax.Tuple([result, counts])
