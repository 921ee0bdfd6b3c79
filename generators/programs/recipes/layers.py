"""Layers written with `relax.frontend.nn`: sampling, quantised products and a gated MLP."""

import textwrap

import numpy as np

from generators.arithmetic import require
from generators.programs.recipes.recipe import Inputs, Made, Meaning, Recipe

_ORIGIN = "frontend.nn"
_EXPORT = """\
from tvm import te
from tvm.relax.frontend import nn


class Model(nn.Module):
    def main(self, {names}):
{body}


specs = {specs}
spec = {{name: nn.spec.Tensor(*each) for name, each in specs.items()}}
mod, _ = Model().export_tvm({{"main": spec}})
"""
_DEQUANTISE = """\
def weight(packed, scales):
    def element(*place):
        n, k = place[::{order}]
        word = packed[(n, k // {per_word})[::{order}]] >> (k % {per_word} * {bits}).astype("uint32")
        field = word & tirx.const({mask}, "uint32")
        value = field.astype({dtype!r}) - tirx.const({mask} // 2, {dtype!r})
        return value * scales[(n, k // {group})[::{order}]]

    return te.compute({shape}[::{order}], lambda i, j: element(i, j), name="dequantize")


def product(x, w):
    k = te.reduce_axis((0, x.shape[2]), "k")
    return te.compute(
        (*x.shape[:2], {shape}[0]),
        lambda b, i, n: te.sum(x[b, i, k] * w[(n, k)[::{order}]], k),
        name="matmul",
    )


"""
_FUSED = 'return nn.op.tensor_expr_op(lambda x, *w: product(x, weight(*w)), "fused", [x0, x1, x2])'
_APART = 'w = nn.op.tensor_expr_op(weight, "weight", [x1, x2])\nreturn nn.op.matmul(x0, {})'


def _exported(d: Inputs, body: str, meaning: Meaning, symbolic_axis: int | None = None) -> Made:
    specs: dict[str, tuple[list[int | str], str]] = {
        t.name: (list(t.shape), t.dtype) for t in d.made
    }
    if symbolic_axis is not None:
        specs["x0"][0][symbolic_axis] = "n"
    source = _EXPORT.format(
        names=", ".join(specs), body=textwrap.indent(body, " " * 8), specs=specs
    )
    return Made(source, meaning, "relax")


def _quantised(
    d: Inputs,
    rows: int,
    columns: int,
    depth: int,
    bits: int,
    group: int,
    dtype: str,
    layout: str,
    fused: bool,
    symbolic: bool,
) -> Made:
    require(depth % group == 0 and rows * columns * depth <= 2**20, "it is uneven, or too large")
    order, per_word = 1 if layout == "NK" else -1, 32 // bits
    d.given(d.random.randint(-1, 2, (1, rows, depth)) * (d.random.rand(depth) < 16 / depth), dtype)
    d.tensor((columns, depth // per_word)[::order], "uint32", (0, 2**32 - 1))
    d.given(2.0 ** d.random.randint(-1, 1, (columns, depth // group)[::order]), dtype)

    def meaning(x: np.ndarray, packed: np.ndarray, scales: np.ndarray) -> list[np.ndarray]:
        packed, scales = (each.T if order < 0 else each for each in (packed, scales))
        values = (packed[..., None].astype(np.int64) >> bits * np.arange(per_word)) % 2**bits
        weights = (values.reshape(columns, -1) - (2**bits - 1) // 2) * scales.repeat(group, 1)
        return [(x.astype(float) @ weights.T).astype(dtype)]

    body = _DEQUANTISE.format(
        order=order,
        per_word=per_word,
        bits=bits,
        mask=2**bits - 1,
        dtype=dtype,
        group=group,
        shape=(columns, depth),
    )
    body += _FUSED if fused else _APART.format("w" if order < 0 else "nn.op.permute_dims(w)")
    return _exported(d, body, meaning, 1 if symbolic else None)


def _distributions(d: Inputs, batch: int, vocabulary: int) -> np.ndarray:
    """Powers of two, so that every sum of them is exact and no threshold is near a tie."""
    probabilities = np.zeros((batch, vocabulary))
    count = min(vocabulary, 8)
    shares = 2.0 ** -np.minimum(np.arange(1, count + 1), count - 1)
    for row in probabilities:
        row[d.random.permutation(vocabulary)[:count]] = shares
    return probabilities


def _uniform(d: Inputs, count: int) -> None:
    d.given((2 * d.random.randint(500, size=(count, 1)) + 1) / 1001, "float32")


def _multinomial(d: Inputs, batch: int, vocabulary: int, samples: int, dtype: str) -> Made:
    d.given(_distributions(d, batch, vocabulary), "float32")
    _uniform(d, samples)
    d.given(d.random.randint(batch, size=(samples, 1)), dtype)

    def meaning(p: np.ndarray, uniform: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        return [(p.cumsum(1)[rows[:, 0]] <= uniform).sum(1, keepdims=True).astype(dtype)]

    return _exported(d, f"return nn.op.multinomial_from_uniform(x0, x1, x2, {dtype!r})", meaning)


def _nucleus(
    d: Inputs, batch: int, vocabulary: int, top_p: float, top_k: int, sample: bool
) -> Made:
    d.given(_distributions(d, batch, vocabulary), "float32")
    d.given(np.full((batch, 1), top_p), "float32")
    d.given(np.full((batch, 1), top_k), "int64")
    _uniform(d, batch)
    d.given(np.arange(batch)[:, None], "int64")

    def meaning(
        p: np.ndarray, top_p: np.ndarray, top_k: np.ndarray, uniform: np.ndarray, _: np.ndarray
    ) -> list[np.ndarray]:
        order = np.argsort(-p, 1)
        falling = np.take_along_axis(p, order, 1)
        sums = falling.cumsum(1)
        last = np.minimum((sums < top_p).sum(1, keepdims=True), np.minimum(top_k, vocabulary) - 1)
        if sample:
            place = (sums <= uniform * np.take_along_axis(sums, last, 1)).sum(1, keepdims=True)
            is_tied = (falling == np.take_along_axis(falling, place, 1)).sum(1, keepdims=True) > 1
            return [np.ma.masked_array(np.take_along_axis(order, place, 1), is_tied)]
        kept = p * (p >= np.take_along_axis(falling, last, 1))
        return [kept / kept.sum(1, keepdims=True)]

    body = "falling = nn.op.sort(x0, descending=True)\n"
    if sample:
        body += 'order = nn.op.argsort(x0, descending=True, dtype="int64")\n'
        body += "return nn.op.sample_top_p_top_k_from_sorted_prob(falling, order, x1, x2, x3, x4)"
    else:
        body += "return nn.op.renormalize_top_p_top_k_prob(x0, falling, x1, x2)"
    return _exported(d, body, meaning)


def _gated_mlp(d: Inputs, rows: int, width: int, hidden: int, dtype: str, symbolic: bool) -> Made:
    d.tensor((1, rows, width), dtype)
    d.tensor((width,), dtype, (1, 2))
    d.tensor((2 * hidden, width), dtype, (-0.125, 0.125), whole=False)
    d.tensor((width, hidden), dtype, (-0.125, 0.125), whole=False)

    def meaning(*arrays: np.ndarray) -> list[np.ndarray]:
        x, scale, up, down = (each.astype(float) for each in arrays)
        normal = x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale
        gate, value = np.split(normal @ up.T, 2, -1)
        return [(x + (gate / (1 + np.exp(-gate)) * value) @ down.T).astype(dtype)]

    body = f"""\
def linear(x, w):
    return nn.op.matmul(x, nn.op.permute_dims(w), "float32").astype({dtype!r})

gate, value = nn.op.split(linear(nn.op.rms_norm(x0, x1, -1, 1e-5), x2), 2, -1)
return x0 + linear(nn.op.silu(gate) * value, x3)"""
    return _exported(d, body, meaning, 1 if symbolic else None)


_FLAG, _DTYPES = (False, True), ("float32", "float16")
_TOKENS = {"batch": (1, 2, 5), "vocabulary": (4, 33, 1000, 4099)}
_WEIGHTS = {
    "columns": (8, 64, 72, 129, 384),
    "depth": (128, 256, 384, 896, 1536),
    "bits": (4, 8),
    "group": (32, 64, 128),
    "dtype": _DTYPES,
    "layout": ("NK", "KN"),
    "fused": _FLAG,
    "symbolic": _FLAG,
}
RECIPES = {
    "quantised GEMV": Recipe(_ORIGIN, {"rows": (1,), **_WEIGHTS}, _quantised),
    "quantised GEMM": Recipe(_ORIGIN, {"rows": (2, 5, 17, 33), **_WEIGHTS}, _quantised),
    "multinomial": Recipe(
        _ORIGIN,
        {
            **_TOKENS,
            "vocabulary": (4, 33, 1000, 32003),
            "samples": (1, 2, 7),
            "dtype": ("int64", "int32"),
        },
        _multinomial,
    ),
    "top-p sampling": Recipe(
        _ORIGIN,
        {**_TOKENS, "top_p": (0.9, 0.3, 0.6), "top_k": (3, 1, 50), "sample": _FLAG},
        _nucleus,
    ),
    "gated MLP": Recipe(
        _ORIGIN,
        {
            "rows": (1, 2, 7),
            "width": (64, 96, 384),
            "hidden": (32, 43, 176),
            "dtype": _DTYPES,
            "symbolic": _FLAG,
        },
        _gated_mlp,
    ),
}
