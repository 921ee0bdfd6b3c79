"""For each kind of program, how its family's rules draw another with the same operators."""

from collections.abc import Callable
from typing import Any, NamedTuple

from generators.arithmetic import Undefined
from generators.case import Case
from generators.families import draw_one
from generators.families.control_flow import PASSES
from generators.families.gradient import ELEMENTS, is_differentiable
from generators.families.graph import DTYPE_WEIGHTS, SIZES
from generators.families.graph_builder import Builder, Style, draw_mode
from generators.families.graph_case import with_symbol
from generators.families.matvec import FORMS
from generators.families.primitives import step_like
from generators.families.recipes import RECIPE_FAMILIES
from generators.ops import OPS
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.graph import Graph
from generators.programs.graph.gradient import differentiated
from generators.programs.module import TirModule
from generators.programs.module.drawn import DrawnKernel
from generators.programs.recipes import RECIPES
from generators.shrinkers import text

Draw = Callable[[Choices, Case[Any], Plan], Case | None]
_MOST_NODES = 6
# With more, another bug in one expression would often hide the rest.
_EXPRESSIONS = 16


def _any(choices: Choices, centre: Case, plan: Plan) -> Case | None:
    case = draw_one(family_of(centre), plan, choices)
    return case if case.program.type == centre.program.type else None


def _chain(choices: Choices, centre: Case, style: Style) -> Case[Graph] | None:
    builder = Builder(choices, style)
    for name in [each for each in centre.program.operators() if each in OPS][-_MOST_NODES:]:
        start = builder.nodes[-1].results[0] if builder.nodes else None
        if not builder.grow([OPS[name]], start):
            return None
    return builder.case() if builder.nodes else None


def _graph(choices: Choices, centre: Case[Any], plan: Plan) -> Case | None:
    if not centre.program.aim_names().isdisjoint(name for name, _ in FORMS) and choices.chance(0.4):
        return draw_one("matvec", plan, choices)
    is_empty = any(tensor.size == 0 for tensor in centre.inputs) and choices.chance(0.7)
    dtype = choices.weighted(plan.weights("dtype", DTYPE_WEIGHTS))
    size = choices.pick(SIZES) * plan.scale
    style = Style(dtype, draw_mode(choices), size, plan.scale, zeros=0.2 * is_empty)
    if not (case := _chain(choices, centre, style)):
        return None
    extents = [n for n in case.inputs[0].shape if n != 1]
    if extents and (plan.route.symbolic or choices.chance(0.2)):
        extent = choices.pick(extents)
        case = with_symbol(case, extent, choices.shuffled((1, extent + 3, 2 * extent + 2))[:2])
    steps = {node.op: node.parameter_steps for node in getattr(centre.program, "nodes", ())}
    nodes = (node.but(parameter_steps=steps.get(node.op, ())) for node in case.program.nodes)
    return case.edited(nodes=tuple(nodes)) if choices.chance(0.75) else case


def _gradient(choices: Choices, centre: Case, plan: Plan) -> Case | None:
    case = _chain(choices, centre, Style("float32", "real", ELEMENTS, scale=1))
    return differentiated(case) if case and is_differentiable(case) else None


def _torch(choices: Choices, centre: Case[Any], plan: Plan) -> Case:
    case: Case[Any] = draw_one("torch", plan, choices)
    calls = case.program.calls[0], *centre.program.calls[1:]
    ways = {name: getattr(centre.program, name) for name in ("decompose", "is_traced")}
    return case.edited(calls=calls, **ways)


def _relax(choices: Choices, centre: Case[Any], plan: Plan) -> Case:
    how = centre.program.how
    # Every case of that family starts with this one.
    own = [name for name in how.pass_names if name != "ConvertToDataflow"]
    family = "passes" if choices.chance(0.7 if own else 0.3) else "control-flow"
    case: Case[Any] = draw_one(family, plan.but(route=plan.route.but(operators=(own,))), choices)
    # The others need their pattern, and may have arguments that fit only the centre.
    general = (each for each in how.passes if each in PASSES or "ConvertToDataflow" in each)
    passes = dict.fromkeys([*case.program.how.passes, *general])
    return case.edited(how=case.program.how.but(passes=tuple(passes)))


def _users_relax(choices: Choices, centre: Case[Any], plan: Plan) -> Case | None:
    return (_relax if centre.program.how.passes or choices.flag() else _graph)(
        choices, centre, plan
    )


def _kernel(choices: Choices, centre: Case[Any], plan: Plan) -> Case | None:
    program = centre.program
    case: Case[Any] = draw_one(family_of(centre), plan, choices)
    is_drawn = isinstance(program, DrawnKernel)
    if not program.schedule:
        # Only that pass removes the assumptions that a kernel may state.
        needed = [each for each in case.program.how.passes if "RemoveAssume" in each]
        passes = dict.fromkeys([*needed, *program.how.passes])
        return case.edited(how=case.program.how.but(passes=tuple(passes))) if is_drawn else case
    if is_drawn and choices.chance(0.3):
        case = centre.edited(recorded=None)
    steps = (
        step if is_drawn and choices.chance(0.6) else step_like(choices, step, case.program.text)
        for step in program.schedule
    )
    case = case.edited(schedule=tuple(filter(None, steps)))
    return None if case.program == program.but(recorded=None) else case


def _recipe(choices: Choices, centre: Case[Any], plan: Plan) -> Case | None:
    program = centre.program
    options = {
        name: program.options[name] if choices.flag() else choices.pick(values)
        for name, values in RECIPES[program.recipe].options.items()
    }
    try:
        case: Case = program.but(options=options, seed=choices.seed()).case(centre.build)
    except Undefined:
        return None
    return case


def _indices(choices: Choices, centre: Case[Any], plan: Plan) -> Case:
    case: Case[Any] = draw_one("indices", plan, choices)
    names = centre.program.aim_names()
    nearest = sorted(case.program.expressions, key=lambda each: len(names - text.operations(each)))
    return case.edited(expressions=nearest[:_EXPRESSIONS], analyses=centre.program.analyses)


def family_of(case: Case[Any]) -> str:
    """The one whose rules it is drawn by. It is empty for a script, which has no neighbours."""
    program = case.program
    if program.type == "recipe":
        return next(name for name, rows in RECIPE_FAMILIES.items() if program.recipe in rows)
    if isinstance(program, TirModule) and program.schedule:
        return "primitives"
    return KINDS[program.type].family if program.type in KINDS else ""


class Kind(NamedTuple):
    family: str
    draw: Draw
    # More where only chance brings the centre's operators, and a draw is cheap.
    tries: int = 16


KINDS = {
    "graph": Kind("graph", _graph, 32),
    "gradient": Kind("gradient", _gradient, 32),
    "onnx": Kind("onnx", _any),
    "torch": Kind("torch", _torch),
    "scheduled": Kind("schedule", _any, 32),
    "staging": Kind("sub-byte", _any, 32),
    "mixed": Kind("target-attrs", _any, 32),
    "drawn-relax": Kind("passes", _relax, 128),
    "relax-module": Kind("passes", _users_relax, 32),
    "drawn-kernel": Kind("tir", _kernel),
    "tir-module": Kind("tir", _kernel),
    "recipe": Kind("", _recipe, 64),
    "indices": Kind("indices", _indices, 2),
}
