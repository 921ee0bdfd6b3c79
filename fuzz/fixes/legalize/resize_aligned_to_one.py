"""With align_corners, resize divides by one less than the result's extent, which may be 1."""

from typing import Any

from tvm import sym, tirx

from fuzz.fixes.kit import around

ENTRY = "6bf5a2"
FAULT = "python/tvm/topi/image/resize.py", "get_inx"


def _may_be_one(x: Any, width: Any, target: Any, mode: str, *_: Any, **__: Any) -> bool:
    return mode == "align_corners" and not sym.Analyzer().can_prove(target > 1)


@around("tvm.topi.image.resize:get_inx", when=_may_be_one)
def at_the_first_corner(
    usual: Any, x: Any, width: Any, target: Any, *rest: Any, **more: Any
) -> Any:
    return usual(x, width, tirx.max(target, 2), *rest, **more)
