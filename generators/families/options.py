"""The `options` family: a graph or a schedule, under options of the `PassContext`."""

from collections.abc import Mapping, Sequence

from hypothesis import strategies as st
from pydantic import JsonValue

from generators.case import Case
from generators.families.draws import KernelChoices
from generators.families.graph import graph_cases
from generators.families.matvec import matvec_cases
from generators.families.schedule import schedule_cases
from generators.ops.draw import Choices
from generators.plan import Plan

_FLAG = (False, True)
_SWITCHES = (
    "disable_vectorize disable_storage_rewrite disable_cse_tir disable_assert noalias "
    "debug_keep_trivial_loop merge_static_smem use_async_copy "
    "enable_debug enable_fast_math instrument_bound_checkers s_tir.ldg32"
)
# The values of each option, or of each of its fields.
OPTIONS: dict[str, Sequence[JsonValue] | Mapping[str, Sequence[JsonValue]]] = {
    **{f"tirx.{name}": (True,) for name in _SWITCHES.split()},
    "tirx.UnrollLoop": {
        "auto_max_step": (4, 16, 64),
        "auto_max_depth": (1, 8),
        "auto_max_extent": (0, 4),
        "explicit_unroll": _FLAG,
        "unroll_local_access": _FLAG,
    },
    "tirx.StmtSimplify": {
        "transitively_prove_inequalities": _FLAG,
        "convert_boolean_to_and_of_ors": _FLAG,
        "apply_constraints_to_boolean_branches": _FLAG,
    },
    "tirx.RemoveNoOp": {"max_simplification_steps": (0, 100_000)},
    "s_tir.LoopPartition": {
        "partition_const_loop": (True,),
        "no_unroll_loop_with_extent_one": _FLAG,
        "unroll_loop_with_partition_hint_no_interval": _FLAG,
    },
    "s_tir.InjectDoubleBuffer": {"split_loop": (0, 1, 2)},
    "s_tir.HoistIfThenElse": {"support_block_scope_hoisting": (True,)},
    "s_tir.HoistExpression": {"hoisted_conditionals": (1, 3, 7), "hoisted_let_bindings": (1, 3, 7)},
    "relax.FuseOps.max_depth": (1, 2, 3),
    "relax.transform.apply_legalize_ops": (True,),
    "relax.lift_transform_params.consume_params": (False,),
    "testing.immutable_module": (True,),
}


def draw_config(choices: Choices, containing: str = "") -> dict[str, JsonValue]:
    names = choices.shuffled(name for name in OPTIONS if containing in name)
    config: dict[str, JsonValue] = {}
    for name in names[: choices.between(1, 3)]:
        values = OPTIONS[name]
        if isinstance(values, Mapping):
            config[name] = {field: choices.pick(each) for field, each in values.items()}
        else:
            config[name] = choices.pick(values)
    return config


@st.composite
def option_cases(draw: st.DrawFn, plan: Plan) -> Case:
    choices = KernelChoices(draw)
    cases = choices.pick((graph_cases, matvec_cases, schedule_cases, schedule_cases))
    config = draw_config(choices, "tir" * (cases is schedule_cases))
    case: Case = draw(cases(plan))
    return case.built_with(config=config)
