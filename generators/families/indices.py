"""The `indices` family: many questions to TVM's analyser in one case, with no compile."""

from generators.case import Case
from generators.families.graph_case import family
from generators.families.index_expressions import Expressions, Term
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.indices import ANALYSES, IndexQuestions

# Each case asks only two of the analyses, so that a crash in one hides little of the others.
_EXPRESSIONS, _ASKED = 200, 2
_STARTS = (0, 0, 0, 0, 1, 3, -4, -9)


@family
def index_cases(choices: Choices, plan: Plan) -> Case:
    # One choice seeds the rest: a case makes more than Hypothesis has entropy for.
    choices = choices.forked()
    dtype = choices.pick(("int32", "int32", "int64"))
    analyses = tuple(choices.shuffled(ANALYSES)[:_ASKED])
    # Among so many expressions, one nearly always meets a known bug with each of these.
    writer = Expressions(choices, dtype, may_be_large=dtype == "int64" or choices.despite("fd90d1"))
    writer.has_truncation = "int_set" not in analyses or choices.despite("706c99")
    starts = {name: choices.pick(_STARTS) for name in "ijk"[: choices.between(1, 3)]}
    ranges = {name: (n, n + choices.pick((1, 2, 3, 4, 6, 8, 12, 16))) for name, n in starts.items()}
    variables = [Term(name, low, stop - 1) for name, (low, stop) in ranges.items()]

    def expression() -> str:
        if choices.chance(0.25):
            condition = writer.condition(variables, choices.between(1, 3))
            return f"T.Select({condition}, T.{writer.dtype}(1), T.{writer.dtype}(0))"
        return writer.term(variables, choices.between(2, 5)).text

    program = IndexQuestions(
        dtype=writer.dtype,
        ranges=ranges,
        expressions=tuple(expression() for _ in range(_EXPRESSIONS)),
        analyses=analyses,
        assuming=writer.condition(variables, 1) if choices.chance(0.3) else "",
    )
    return Case(program=program, inputs=())
