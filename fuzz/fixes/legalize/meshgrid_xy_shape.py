"""With indexing xy, meshgrid's inferred shape keeps the order of ij."""

from typing import Any

from tvm import relax

from fuzz.fixes.kit import around_rule

ENTRY = "0d5815"
FAULT = "src/relax/op/tensor/manipulate.cc", "InferTypeMeshgrid"


@around_rule("relax.meshgrid", "FInferType", when=lambda call, _: call.attrs.indexing == "xy")
def with_the_first_two_swapped(infer: Any, call: Any, builder: Any) -> Any:
    def swapped(grid: Any) -> Any:
        if grid.shape is None or grid.ndim < 2:
            return grid
        x, y, *rest = grid.shape.values
        return relax.TensorType([y, x, *rest], grid.dtype, grid.vdevice)

    return relax.TupleType([swapped(grid) for grid in infer(call, builder).fields])
