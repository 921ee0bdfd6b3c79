"""The neighbours of a case: its operators by its route, with other attributes, shapes and dtypes.

The case that they are drawn around is their centre.
"""

from collections.abc import Sequence
from random import Random

from generators.aim import follows
from generators.case import Case
from generators.families.graph_case import OPSETS
from generators.neighbours.afresh import KINDS, family_of
from generators.neighbours.varied import varied
from generators.ops.draw import Choices
from generators.plan import Plan, Route
from generators.programs.onnx import OnnxModel

# Fresh draws seldom meet all that a narrow bug needs, and variations never leave its attributes.
_VARIED = 0.35
# Of a graph that is imported. ONNX's own rows have attributes that our graphs lack.
_BY_ONNX_ROWS = 0.2
_SAME_DTYPE, _STAYS_SYMBOLIC = 0.5, 0.75
# No family gives these a symbolic extent.
_STATIC_PIPELINES = ("after-default-build", "meta-schedule", "meta-schedule-tensorcore")


def draw_neighbour(
    centres: Sequence[Case], seed: int, index: int, scale: int = 1
) -> tuple[str, Case]:
    """A pure function of the arguments. At least half are neighbours of the first centre."""
    choices = Choices(Random(f"{seed}~{index}").randrange)
    centre = centres[0] if choices.flag() else choices.pick(centres)
    if choices.chance(_VARIED) and (case := varied(choices, centre)):
        return family_of(centre), case
    opset = centre.build.opset
    model = opset and centre.program.onnx_model(centre.inputs, opset)
    if model and choices.chance(_BY_ONNX_ROWS):
        centre = centre.but(program=OnnxModel.of(model)).built_with(opset=None)
    case = _nearest(choices, centre, scale)
    return family_of(case), case


def _nearest(choices: Choices, centre: Case, scale: int) -> Case:
    """The first draw that has all of the centre's operators, or else the one that has most."""
    kind, names = KINDS[centre.program.type], centre.program.aim_names()
    dtypes = centre.program.conversions() or [each.dtype for each in centre.inputs[:1]]
    route = Route(
        dtypes=dtypes * choices.chance(_SAME_DTYPE),
        symbolic=_is_symbolic(centre) and choices.chance(_STAYS_SYMBOLIC),
    )
    plan = Plan(scale=scale, route=route.but(operators=(sorted(names),)))
    drawn: dict[tuple[int, bool], Case] = {}
    for _ in range(kind.tries):
        case = kind.draw(choices, centre, plan)
        if case := case and _built_like(choices, case, centre):
            drawn.setdefault((len(names & case.program.aim_names()), follows(case, route)), case)
        if (len(names), True) in drawn:
            break
    best = max(drawn, default=(0, False))
    # Where no rule joins all of its operators, only a variation has them.
    is_far = not drawn or (best[0] < len(names) and (not best[0] or choices.flag()))
    return (is_far and varied(choices, centre)) or drawn.get(best, centre)


def _is_symbolic(case: Case) -> bool:
    return any(tensor.symbols for tensor in case.inputs)


def _built_like(choices: Choices, case: Case, centre: Case) -> Case | None:
    build = centre.build
    if build.pipeline in _STATIC_PIPELINES and _is_symbolic(case) and not _is_symbolic(centre):
        return None
    if build.pipeline.startswith("meta-schedule"):
        build = build.but(seed=choices.seed())
    if build.opset:
        build = build.but(opset=build.opset if choices.flag() else choices.pick(OPSETS))
        if not case.program.onnx_model(case.inputs, build.opset):
            return None
    return case.but(build=build).for_at_least(build.arch)
