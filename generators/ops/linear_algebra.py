"""Products of vectors and matrices."""

import math
import re
from typing import Any, Literal

from generators.arithmetic import require
from generators.dtypes import FLOATS, NUMERIC
from generators.ops import functions as f
from generators.ops.draw import Draw
from generators.ops.error_bounds import Bounded, contract
from generators.ops.op import Attrs, Op, nn

# The accumulator that a product of narrow operands may ask for.
WIDER = {"float16": "float32", "bfloat16": "float32", "int8": "int32", "uint8": "int32"}
OutType = Literal["float32", "int32"] | None
# dlight turns to tensor cores only past 64 in every direction.
_TENSOR_CORE_EXTENTS = (65, 65, 72, 80, 96, 128)
_SUBSCRIPTS = re.compile(r"([a-z]*(?:,[a-z]*)?)->([a-z]*)")


def draw_out_dtype(d: Draw) -> str | None:
    return WIDER.get(d.dtype) if d.chance(0.4) else None


def widened(operands: list[Bounded], out_dtype: str | None) -> list[Bounded]:
    if out_dtype in (None, operands[0].dtype):
        return operands
    require(out_dtype == WIDER.get(operands[0].dtype), "the accumulator is not the wider type")
    return [operand.astype(out_dtype) for operand in operands]


def draw_for_tensor_cores(d: Draw, transposed: bool) -> Attrs | None:
    if d.dtype not in ("float16", "int8") or d.chance(0.5):
        return None
    shape = d.tensor((2, 3), suggest=lambda: [d.pick(_TENSOR_CORE_EXTENTS) for _ in "mk"])
    d.operand([shape[-1], d.pick(_TENSOR_CORE_EXTENTS)][:: -1 if transposed else 1])
    # They multiply int8 only into int32.
    return {"out_dtype": "int32" if d.dtype == "int8" else draw_out_dtype(d)}


def draw_matmul(d: Draw) -> Attrs:
    if attrs := draw_for_tensor_cores(d, transposed=False):
        return attrs
    shape = d.tensor((1, 4), most=8 * d.longest_loop)
    require(shape[-1] <= d.longest_loop, "the sum is too long")
    batch = d.broadcastable(shape[:-2]) if d.flag() else ()
    d.operand(shape[-1:] if d.chance(0.12) else [*batch, shape[-1], d.extent(48)])
    return {"out_dtype": draw_out_dtype(d)}


def draw_linear(d: Draw) -> Attrs:
    if attrs := draw_for_tensor_cores(d, transposed=True):
        return attrs
    shape = d.tensor((1, 4), most=8 * d.longest_loop)
    require(shape[-1] <= d.longest_loop, "the sum is too long")
    d.operand([d.extent(48), shape[-1]])
    return {"out_dtype": draw_out_dtype(d)}


def draw_einsum(d: Draw) -> Attrs:
    shape = d.tensor((1, 4), most=d.longest_loop)
    extents = dict(zip("ijkl", shape, strict=False))
    terms = ["".join(extents)]
    if len(shape) > 1 and shape[0] == shape[1] and d.flag():
        terms = [terms[0].replace("j", "i")]
    if d.chance(0.75):
        extents["m"] = d.extent(8)
        terms.append("".join(d.shuffled(sorted({*terms[0], "m"}))[: d.between(1, 3)]))
        d.operand([extents[letter] for letter in terms[1]])
    kept = [letter for letter in d.shuffled(sorted(set("".join(terms)))) if d.chance(0.6)]
    return {"subscripts": f"{','.join(terms)}->{''.join(kept)}"}


def draw_outer(d: Draw) -> None:
    d.tensor((1, 1), most=d.longest_loop)
    d.operand([d.extent(40)])


def draw_attention(d: Draw) -> None:
    suggest = lambda: [d.extent(2), d.extent(9), d.extent(3), d.extent(16)]  # noqa: E731
    batch, _, heads, depth = d.tensor((4, 4), (-2, 2), most=d.longest_loop * 2, suggest=suggest)
    keys = d.extent(12)
    d.operand([batch, keys, heads, depth], (-2, 2))
    d.operand([batch, keys, heads, d.pick((depth, d.extent(8)))])


def matmul(x: Bounded, y: Bounded, out_dtype: OutType) -> Bounded:
    require(x.rank and y.rank, "matmul takes no scalars")
    return contract(x.xp.matmul, widened([x, y], out_dtype), x.shape[-1])


def linear(x: Bounded, weight: Bounded, out_dtype: OutType) -> Bounded:
    require(weight.rank == 2, "the weight is a matrix")
    return matmul(x, weight.moved(lambda a: a.T), out_dtype)


def einsum(*operands: Bounded, subscripts: str) -> Bounded:
    match = _SUBSCRIPTS.fullmatch(subscripts)
    require(match, "subscripts are explicit, for one or two operands")
    assert match
    extents: dict[str, int] = {}
    for letters, operand in zip(match[1].split(","), operands, strict=True):
        for letter, extent in zip(letters, operand.shape, strict=True):
            require(extents.setdefault(letter, extent) == extent, f"{letter} has two extents")
    count = math.prod(extent for letter, extent in extents.items() if letter not in match[2])
    return contract(lambda *arrays: operands[0].xp.einsum(subscripts, *arrays), operands, count)


def outer(x: Bounded, y: Bounded) -> Bounded:
    require(x.rank == y.rank == 1, "outer takes vectors")
    return x.reshape([*x.shape, 1]) * y


def attention(query: Bounded, key: Bounded, value: Bounded) -> Bounded:
    require(query.rank == 4 and query.shape[3] and key.shape[1], "there is nothing to attend to")
    scores = einsum(query, key, subscripts="bqhd,bkhd->bhqk")
    weights = f.softmax(scores / f.sqrt(query.lift(query.shape[3])), 3)
    return einsum(weights, value, subscripts="bhqk,bkhd->bqhd")


def onnx_matmul(ox: Any, x: Any, y: Any, out_dtype: str | None) -> Any:
    if out_dtype == "int32":
        return ox.MatMulInteger(x, y)
    return ox.MatMul(*(ox.cast(t, out_dtype) if out_dtype else t for t in (x, y)))


def onnx_linear(ox: Any, x: Any, weight: Any, out_dtype: str | None) -> Any:
    if x.rank == 2 and not out_dtype:
        return ox.Gemm(x, weight, transB=1)
    return onnx_matmul(ox, x, ox.Transpose(weight), out_dtype)


ROWS = [
    Op("matmul", NUMERIC, draw_matmul, matmul, onnx_matmul, None, "TT"),
    Op("linear", NUMERIC, draw_linear, linear, onnx_linear, None, "TT"),
    Op(
        "einsum",
        NUMERIC,
        draw_einsum,
        einsum,
        onnx=lambda ox, *operands, subscripts: ox.Einsum(*operands, equation=subscripts),
        relax=lambda R, *operands, subscripts: R.einsum(list(operands), subscripts),
        operands="T+",
    ),
    Op(
        "outer",
        NUMERIC,
        draw_outer,
        outer,
        lambda ox, x, y: ox.Mul(ox.Unsqueeze(x, axes=[1]), y),
        operands="TT",
    ),
    Op("attention", FLOATS, draw_attention, attention, relax=nn("attention"), operands="TTT"),
]
