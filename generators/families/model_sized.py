"""The `model-sized` family: a few operators on the shapes of real models, with their odd edges."""

import math

from generators.case import Case
from generators.families.graph_builder import Builder, Style
from generators.families.graph_case import PIPELINE_WEIGHTS, family, with_symbol
from generators.ops import OPS
from generators.ops.draw import Choices, Shape
from generators.plan import Plan

HEADS = (1, 3, 7, 8, 12, 14, 28, 32, 40)
HEAD_DIMS = (64, 80, 96, 128, 256)
WIDTHS = (384, 576, 768, 896, 1536, 2560, 3584, 4096, 11008)
VOCABULARIES = (1000, 30522, 32000, 32003, 50257)
LENGTHS = (1, 1, 2, 7, 17, 77, 129, 197)
_FIRST = "softmax log_softmax layer_norm rms_norm sum mean max argmax variance linear matmul "
_FIRST += "permute_dims take cumsum topk split concat"
_THEN = "add multiply silu gelu astype reshape permute_dims sum softmax"
# Elements in the largest tensor, which the simulator takes about a second for.
_ELEMENTS = 120_000


class _Builder(Builder):
    def __init__(self, choices: Choices, style: Style) -> None:
        super().__init__(choices, style)
        self.longest_loop = self.largest_result = style.size

    def shape(self, ranks: tuple[int, int], most: int | None) -> Shape:
        batch, length, heads = self.pick((1, 1, 2, 3)), self.pick(LENGTHS), self.pick(HEADS)
        shapes = (
            (batch, length, self.pick(WIDTHS)),
            (length, self.pick(WIDTHS)),
            (batch, self.pick(VOCABULARIES)),
            (batch, heads, length, self.pick(HEAD_DIMS)),
            (batch, heads, self.pick((1, length)), length),
            (batch, self.pick((3, 24, 64, 96)), *[self.pick((7, 14, 28))] * 2),
        )
        room = min(self.style.size, most or self.style.size)
        fitting = [s for s in shapes if ranks[0] <= len(s) <= ranks[1] and math.prod(s) <= room]
        return self.pick(fitting) if fitting else super().shape(ranks, most)


@family
def model_sized_cases(choices: Choices, plan: Plan) -> Case:
    dtype = choices.weighted(plan.weights("dtype", {"float32": 3, "float16": 1}))
    builder = _Builder(choices, Style(dtype, "whole", _ELEMENTS * plan.scale, plan.scale))
    first, then = ([OPS[name] for name in names.split()] for names in (_FIRST, _THEN))
    node = builder.grow(first) or builder.add(
        "abs", [builder.new_input(builder.shape((1, 4), None), dtype)], {}
    )
    if choices.flag():
        builder.grow(then, node.results[0])
    case = builder.case()
    lengths = [n for n in case.inputs[0].shape[:-1] if n in LENGTHS and n > 1]
    if lengths and choices.chance(0.3):
        case = with_symbol(case, lengths[-1], [1])
    pipelines = {name: PIPELINE_WEIGHTS[name] for name in ("default", "all-rules")}
    return case.built_with(pipeline=choices.weighted(pipelines))
