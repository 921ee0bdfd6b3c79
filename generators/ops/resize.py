"""Resizing of images, an axis at a time."""

import math
from collections.abc import Callable
from typing import Any, Literal

from pydantic import PositiveInt

from generators.arithmetic import require
from generators.dtypes import FLOATS, Array, ArrayModule
from generators.ops.draw import Draw
from generators.ops.error_bounds import ULP, Bounded
from generators.ops.op import Attrs, Op
from generators.ops.window import draw_image, in_layout, layouts

# Where output i of m falls among n inputs, as a numerator and a denominator.
COORDINATES: dict[str, Callable[[Array, int, int], tuple[Array, int]]] = {
    "half_pixel": lambda i, n, m: ((2 * i + 1) * n - m, 2 * m),
    "pytorch_half_pixel": lambda i, n, m: (((2 * i + 1) * n - m) * (m > 1), 2 * m),
    "align_corners": lambda i, n, m: (i * (n - 1), max(m - 1, 1)),
    "asymmetric": lambda i, n, m: (i * n, m),
}
ROUNDINGS: dict[str, Callable[[ArrayModule, Array], Array]] = {
    "round": lambda xp, at: xp.rint(at),
    "round_prefer_floor": lambda xp, at: xp.ceil(at - 0.5),
    "round_prefer_ceil": lambda xp, at: xp.floor(at + 0.5),
    "floor": lambda xp, at: xp.floor(at),
    "ceil": lambda xp, at: xp.ceil(at),
}
# Each method's name in ONNX.
METHODS = {"nearest_neighbor": "nearest", "linear": "linear", "cubic": "cubic"}


def nearest(x: Bounded, axis: int, size: int, mode: str, rounding: str) -> Bounded:
    xp, extent = x.xp, x.shape[axis]
    numerator, denominator = COORDINATES[mode](xp.arange(size), extent, size)
    # Coordinates are computed in float32, so one that lies on a boundary may fall either way.
    error = 0.0 if denominator & (denominator - 1) == 0 else 4 * ULP * (extent + 1)
    at = x.arithmetic.settle(numerator / denominator, "float64", lambda: xp.full(size, error))
    index = xp.clip(ROUNDINGS[rounding](xp, at), 0, extent - 1).astype("int64")
    return x.moved(lambda a: a.take(index, axis))


def weights(xp: ArrayModule, extent: int, size: int, mode: str, cubic: Attrs | None) -> Array:
    """The share of each input in each output. Inputs past an edge repeat it, unless excluded."""
    numerator, denominator = COORDINATES[mode](xp.arange(size), extent, size)
    inputs = xp.arange(-2, extent + 2)
    t = xp.abs(inputs[:, None] - numerator / denominator)
    shares = xp.maximum(1 - t, 0)
    if cubic:
        a = cubic["alpha"]
        near, far = ((a + 2) * t - (a + 3)) * t * t + 1, a * (((t - 5) * t + 8) * t - 4)
        shares = xp.where(t <= 1, near, far * (t < 2))
        if cubic["exclude"]:
            return shares[2:-2] / shares[2:-2].sum(0)
    return (xp.arange(extent)[:, None] == xp.clip(inputs, 0, extent - 1)).astype("float64") @ shares


def resize(
    x: Bounded,
    size: list[int],
    method: str,
    coordinate_transformation_mode: str,
    rounding_method: str,
    cubic_alpha: float,
    cubic_exclude: int,
) -> Bounded:
    xp, mode, axes = x.xp, coordinate_transformation_mode, tuple(range(2, x.rank))
    require(min(x.shape[2:]) and len(size) == len(axes), "the image or the size is missing an axis")
    require(mode != "align_corners" or min(size) > 1, "one element has no two corners")
    require(-1 <= cubic_alpha <= 0, "the cubic is not an interpolating one")
    # TVM works in float32 whatever the dtype.
    wide = x.astype("float32")
    if method == "nearest_neighbor":
        for axis, extent in zip(axes, size, strict=True):
            wide = nearest(wide, axis, extent, mode, rounding_method)
        return wide.astype(x.dtype)

    cubic = {"alpha": cubic_alpha, "exclude": cubic_exclude} if method == "cubic" else None
    ideal = x.array
    for axis, extent in zip(axes, size, strict=True):
        shares = weights(xp, x.shape[axis], extent, mode, cubic)
        ideal = xp.moveaxis(xp.moveaxis(ideal, axis, -1) @ shares, -1, axis)

    def carried() -> Array:
        # A coordinate errs by a few ulps of its extent, and the slope is at most twice the
        # greatest element. A cubic overshoots on each axis.
        gain = 2 ** len(axes) if cubic else 1
        greatest = xp.abs(x.array).max(axis=axes, keepdims=True) * gain
        error = greatest * 4 * ULP * (sum(x.shape[2:]) + 4 * len(axes))
        return xp.where(greatest < 2.0**120, error, math.inf)

    return wide.step(ideal, carried).astype(x.dtype)


def resizing(rank: int) -> Op:
    name = f"resize{rank}d"

    def draw(d: Draw) -> Attrs:
        layout = layouts(rank)[d.chance(0.3)]
        image = draw_image(d, rank, layout)[2:]
        return {
            "size": [d.pick((2 * n, n, n // 2 + 1, d.between(1, 2 * n + 2))) for n in image],
            "layout": layout,
            "method": d.pick(("nearest_neighbor", "linear", *METHODS)),
            "coordinate_transformation_mode": d.pick(list(COORDINATES)),
            "rounding_method": d.pick(list(ROUNDINGS)),
            "cubic_alpha": d.pick((-0.75, -0.5)),
            "cubic_exclude": int(d.chance(0.3)),
        }

    def onnx(ox: Any, x: Any, size: list[int], layout: str, method: str, **attrs: Any) -> Any:
        rounding = attrs["rounding_method"] if method == "nearest_neighbor" else None
        # Before opset 13 the inputs that go unused could not be left out.
        ox.require(layout[1] == "C" and rounding != "round" and ox.opset >= 13)
        return ox.Resize(
            x,
            sizes=[*x.shape[:2], *size],
            mode=METHODS[method],
            coordinate_transformation_mode=attrs["coordinate_transformation_mode"],
            nearest_mode=rounding,
            cubic_coeff_a=attrs["cubic_alpha"],
            exclude_outside=attrs["cubic_exclude"] if method == "cubic" else None,
        )

    return Op(
        name,
        FLOATS,
        draw,
        in_layout(rank, resize),
        onnx,
        lambda R, x, **attrs: getattr(R.image, name)(x, **attrs),
        attrs={
            "size": list[PositiveInt],
            "layout": Literal[layouts(rank)],
            "method": Literal[tuple(METHODS)],
            "coordinate_transformation_mode": Literal[tuple(COORDINATES)],
            "rounding_method": Literal[tuple(ROUNDINGS)],
            "cubic_alpha": float,
            "cubic_exclude": Literal[0, 1],
        },
    )


ROWS = [resizing(2), resizing(3)]
