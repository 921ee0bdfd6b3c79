"""Resize divides by the result's extent, even where that is 0."""

from typing import Any

from tvm import tirx, topi

from fuzz.fixes.kit import around

ENTRY = "ff6d7f"
FAULT = "python/tvm/topi/image/resize.py", "get_inx"


def _is_empty(data: Any, roi: Any, size: Any, *_: Any, **__: Any) -> bool:
    return any(isinstance(each, int | tirx.IntImm) and int(each) == 0 for each in size)


@around("tvm.topi.image.resize:resize1d", when=_is_empty)
@around("tvm.topi.image.resize:resize2d", when=_is_empty)
@around("tvm.topi.image.resize:resize3d", when=_is_empty)
def without_coordinates(
    usual: Any, data: Any, roi: Any, size: Any, *rest: Any, **options: Any
) -> Any:
    # Any other extents show where the layout has its spatial axes.
    symbols = [tirx.Var("size", "int64") for _ in size]
    result = usual(data, roi, symbols, *rest, **options)
    sizes = dict(zip(symbols, size, strict=True))
    return topi.full([sizes.get(each, each) for each in result.shape], result.dtype, 0)
