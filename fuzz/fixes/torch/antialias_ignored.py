"""The PyTorch importer converts bilinear interpolation with `antialias` as if it had none.

PyTorch's filter widens with the scale as an image shrinks, and places its centres in another way
with `align_corners` or a scale factor.
"""

from typing import Any

from tvm import relax, te, tirx

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten, torch_working_dtype

ENTRY = "d5d1d4"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._upsample_bilinear2d_aa",
)


def _filter_matters(call: AtenCall) -> bool:
    sizes = zip(call.shape("self")[2:], call["output_size"], strict=True)
    only_grows = all(are_constant(old, new) and old <= new for old, new in sizes)
    is_shifted = call["align_corners"] or call["scales_h"] or call["scales_w"]
    return "float" in call.dtype and bool(is_shifted or not only_grows)


@around_aten("_upsample_bilinear2d_aa", when=_filter_matters)
def filtered(_: Any, call: AtenCall) -> Any:
    x = call.cast(call["self"], torch_working_dtype(call.dtype))
    for axis, factor in ((3, call["scales_w"]), (2, call["scales_h"])):
        shape = list(x.ty.shape)
        shape[axis] = call["output_size"][axis - 2]
        x = call.importer.block_builder.emit_te(
            _antialiased, x, relax.ShapeExpr(shape), axis, call["align_corners"], factor or 0.0
        )
    return call.cast(x, call.dtype)


def _antialiased(x: Any, shape: Any, axis: int, is_aligned: bool, factor: float) -> Any:
    zero, half, one = (tirx.const(n, x.dtype) for n in (0, 0.5, 1))
    old, new = (each[axis].astype(x.dtype) for each in (x.shape, shape))
    if is_aligned:
        scale = tirx.Select(new > one, (old - one) / tirx.max(new - one, one), zero)
    else:
        scale = tirx.const(1 / factor, x.dtype) if factor else old / new
    # PyTorch leaves an axis that keeps its length alone.
    scale = tirx.Select(tirx.EQ(old, new), one, scale)

    def weight(to: Any, source: Any) -> Any:
        distance = source.astype(x.dtype) + half - scale * (to.astype(x.dtype) + half)
        return tirx.max(one - tirx.abs(distance) / tirx.max(scale, one), zero)

    j, k = (te.reduce_axis((0, x.shape[axis]), name) for name in "jk")

    def weighted(*at: Any) -> Any:
        share, value = weight(at[axis], k), x(*at[:axis], k, *at[axis + 1 :])
        return te.sum(tirx.Select(share > zero, share * value / total(at[axis]), zero), axis=k)

    total = te.compute([shape[axis]], lambda to: te.sum(weight(to, j), axis=j), name="total")
    return te.compute(shape, weighted, name="antialiased")
