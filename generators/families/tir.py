"""The `tir` family: random kernels of statements, or of arithmetic in any dtype."""

import contextlib

import numpy as np

from generators.case import Case
from generators.families.graph_case import family
from generators.families.index_expressions import Term
from generators.families.options import draw_config
from generators.families.tir_arithmetic import arithmetic_case
from generators.families.tir_writer import INPUT, SLOTS, KernelWriter
from generators.handling import ROUND_TRIPS, Handling
from generators.inputs import Fill, Input
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.module.drawn import DrawnKernel

# Passes that take any kernel without blocks, and that a pipeline may run at any time.
PASSES = (
    *(
        f"s_tir.transform.{name}()"
        for name in (
            "HoistExpression",
            "HoistIfThenElse",
            "LoopPartition",
            "RenormalizeSplitPattern",
            "RewriteUnsafeSelect",
            "ConvertSSA",
        )
    ),
    *(
        f"tirx.transform.{name}()"
        for name in (
            "ForceNarrowIndexToInt32",
            "StmtSimplify",
            "RemoveNoOp",
            "UnrollLoop",
            "CommonSubexprElim",
            "SkipAssert",
            "InlinePrivateFunctions",
        )
    ),
    "s_tir.transform.HoistIfThenElse(variant='basic')",
    "tirx.transform.NarrowDataType(target_bits=32)",
    "tirx.transform.VectorizeLoop(enable_vectorize=False)",
    *ROUND_TRIPS.values(),
)
_KERNEL = """\
@I.ir_module
class Module:
{functions}\
    @T.prim_func(s_tir=True)
    def main({input}, B: T.Buffer(({rows}, {slots}), "{dtype}"){scalar}):
{body}
"""
# With the input's length as a symbol, which this pass may then give its value.
_SPECIALISE = (
    "tirx.transform.prim_func_pass(lambda f, *_: f.specialize({{f.params[0]: "
    "tirx.decl_buffer(({},), {!r})}}) if 'global_symbol' in f.attrs else f, opt_level=0, "
    "name='Specialize')"
)
# The share of cases that are of arithmetic.
_ARITHMETIC = 0.4


@family
def tir_cases(choices: Choices, plan: Plan) -> Case:
    choices = choices.forked()
    case = (arithmetic_case if choices.chance(_ARITHMETIC) else structured_case)(choices)
    # It refuses a buffer of int64 on purpose, and is not for numbers that need that type.
    is_wide = "int64" in case.program.text.replace('T.Cast("int32", T.Cast("int64"', "")
    fitting = [each for each in PASSES if not ("ForceNarrow" in each and is_wide)]
    how, more = case.program.how, choices.shuffled(fitting)[: choices.pick((0, 0, 1, 2))]
    config = draw_config(choices, "tir") if choices.chance(0.4) else {}
    return case.edited(how=how.but(passes=(*how.passes, *more))).built_with(config=config)


def _launches(choices: Choices, writer: KernelWriter) -> None:
    """One kernel, or two with a workspace between them, under a loop or a branch of the host's."""
    with contextlib.ExitStack() as host:
        if choices.chance(0.1):
            host.enter_context(writer.inside("for turn in range(2):", Term("turn", 0, 1)))
        if writer.variables and choices.chance(0.15):
            leaf, writer.terms.leaf = writer.terms.leaf, lambda _: None
            host.enter_context(writer.inside(f"if {writer.terms.condition(writer.variables, 1)}:"))
            writer.terms.leaf = leaf
        if choices.chance(0.15):
            rows = writer.blocks * writer.threads
            writer.say(f'workspace = T.alloc_buffer(({rows},), "{writer.dtype}")')
            writer.kernel(writes="workspace")
            writer.readable["workspace"] = rows
        writer.kernel()


def structured_case(choices: Choices) -> Case[DrawnKernel]:
    writer = KernelWriter(choices)
    rows, dtype = writer.blocks * writer.threads, writer.dtype
    inputs = [
        Input(
            name=name,
            shape=shape,
            dtype=dtype,
            data=Fill(mode="whole", seed=choices.seed(), low=-40, high=40),
        )
        for name, shape in (("A", (INPUT,)), ("B", (rows, SLOTS)))
    ]
    given = f'A: T.Buffer(({INPUT},), "{dtype}")'
    if choices.chance(0.2):
        given = "a: T.handle"
        writer.say("n = T.int32()")
        writer.say(f'A = T.match_buffer(a, (n,), "{dtype}")')
        writer.variables.append(Term("n", INPUT, INPUT))
        writer.needed += [_SPECIALISE.format(INPUT, dtype)] * choices.chance(0.7)
    if has_scalar := choices.chance(0.2):
        inputs.append(Input.of("s", np.array(value := choices.between(-5, 9), "int32")))
        writer.variables.append(Term("s", value, value))
    _launches(choices, writer)
    text = _KERNEL.format(
        functions="".join(writer.functions),
        input=given,
        rows=rows,
        slots=SLOTS,
        dtype=dtype,
        scalar=", s: T.int32" * has_scalar,
        body="\n".join(writer.lines),
    )
    layout = ["tensor", "tensor", "scalar"][: len(inputs)]
    how = Handling(passes=tuple(dict.fromkeys(writer.needed)), layout=[*layout])
    return Case(program=DrawnKernel(text=text, how=how), inputs=tuple(inputs))
