"""With cubic_exclude, resize3d gives the depth axis the weights and bounds of the width axis."""

import math
from typing import Any

from tvm import topi

from fuzz.fixes.kit import around

ENTRY = "80bdba"
FAULT = "python/tvm/topi/image/resize.py", "_resize_3d"


@around(
    "tvm.topi.image.resize:resize3d",
    when=lambda *_, method="", bicubic_exclude=0, **__: method == "cubic" and bicubic_exclude,
)
def planes_then_depth(
    resize3d: Any, data: Any, roi: Any, size: Any, layout: str = "NCDHW", **options: Any
) -> Any:
    axis, (x0, y0, z0, x1, y1, z1) = layout.index("D"), roi
    outer, (depth, height, width) = data.shape[:axis], data.shape[axis : axis + 3]
    inner = data.shape[axis + 3 :]
    count, channels = math.prod(outer), math.prod(inner)
    dtype = options.pop("out_dtype", None) or data.dtype

    planes = topi.reshape(data, [count * depth, height, width, channels])
    planes = topi.image.resize2d(
        planes, [x0, y0, x1, y1], [size[1], size[2]], "NHWC", out_dtype="float32", **options
    )
    lines = topi.reshape(planes, [count, depth, size[1] * size[2] * channels])
    lines = topi.image.resize1d(lines, [z0, z1], [size[0]], "NWC", out_dtype=dtype, **options)
    return topi.reshape(lines, [*outer, *size, *inner])
