"""`pad_einsum` does not simplify the extents that it pads to, such as (n * 2 + 127) // 128 * 128.

Once the tensor-core schedule has made blocks of the tiles, TVM cannot prove that they cover the
padded buffer, and `compute_at` no longer takes the function for a pipeline of stages. A constant
batch of a symbolic number of rows has such an extent.
"""

import math
from typing import Any

from tvm import sym, tirx

from fuzz.fixes.dlight._rules import declines, is_reducing, matmul_groups, top_blocks

ENTRY = "abb520"
FAULT = "src/s_tir/schedule/primitive/pad_einsum.cc", "PadEinsum"


def _is_even_multiple(extents: list[Any]) -> bool:
    extent = sym.Analyzer().simplify(math.prod(extents, start=tirx.const(1, "int64")))
    return (
        isinstance(extent, tirx.Mul)
        and isinstance(extent.b, tirx.IntImm)
        and extent.b.value % 2 == 0
    )


@declines("gpu.matmul:MatmulTensorization.apply")
@declines("gpu.matmul:MatmulInt8Tensorization.apply")
def would_pad_an_even_multiple(rule: Any, func: Any, *_: Any) -> bool:
    products = filter(is_reducing, top_blocks(func))
    return any(_is_even_multiple(group) for each in products for group in matmul_groups(each)[1:3])
