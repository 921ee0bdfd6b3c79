"""The `meta-schedule` family: graphs under a random point of MetaSchedule's design space."""

from generators.build import Build
from generators.case import Case
from generators.families.graph import batch_operators, grown
from generators.families.graph_builder import Builder, Style
from generators.families.graph_case import family
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.plan import Plan

# What its rules tile, or reduce across threads.
_TILED = (
    "matmul",
    "linear",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "sum",
    "max",
    "softmax",
    "mean",
    "layer_norm",
    "avg_pool2d",
    "einsum",
)
_EPILOGUES = ("add", "relu", "multiply", "permute_dims")
_TILES = (16, 16, 32, 32, 48, 64, 128, 24, 33)


@family
def meta_schedule_cases(choices: Choices, plan: Plan) -> Case:
    seed = choices.seed()
    if choices.chance(0.3):
        build = Build(pipeline="meta-schedule-tensorcore", seed=seed)
        return _narrow_product(choices, plan).but(build=build)
    dtype = choices.weighted(plan.weights("dtype", {"float32": 6, "float16": 1, "int32": 1}))
    style = Style(dtype, "whole", choices.pick((256, 1024, 2048)) * plan.scale, plan.scale)
    first = [OPS[name] for name in _TILED] * choices.chance(0.8)
    case = grown(choices, style, batch_operators(plan), choices.between(1, 2), first)
    return case.but(build=Build(pipeline="meta-schedule", seed=seed))


def _narrow_product(choices: Choices, plan: Plan) -> Case:
    narrow, wide = choices.pick((("float16", "float32"), ("float16", None), ("int8", "int32")))
    builder = Builder(choices, Style(narrow, "whole", 128 * 128, plan.scale))
    rows, depth, columns = (choices.pick(_TILES) for _ in range(3))
    batch = (2,) * choices.chance(0.2)
    shapes = (*batch, rows, depth), (*batch, depth, columns)
    operands = [builder.new_input(shape, narrow, (-1, 1)) for shape in shapes]
    product = builder.add("matmul", operands, {"out_dtype": wide})
    if choices.flag():
        builder.grow([OPS[name] for name in _EPILOGUES], product.results[0])
    return builder.case()
