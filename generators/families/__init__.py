"""The families, and the case at each index of a campaign."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from random import Random

from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

from generators.aim import follows, routes
from generators.build import ARCHITECTURES
from generators.case import Case
from generators.families.control_flow import control_flow_cases
from generators.families.gradient import gradient_cases
from generators.families.graph import graph_cases
from generators.families.indices import index_cases
from generators.families.matvec import matvec_cases
from generators.families.meta_schedule import meta_schedule_cases
from generators.families.model_sized import model_sized_cases
from generators.families.onnx_models import onnx_cases
from generators.families.options import option_cases
from generators.families.primitives import primitive_cases
from generators.families.recipes import recipe_cases
from generators.families.relax_passes import pass_cases
from generators.families.schedule import schedule_cases
from generators.families.sub_byte import sub_byte_cases
from generators.families.target_attrs import target_attrs_cases
from generators.families.tir import tir_cases
from generators.families.torch_modules import torch_cases
from generators.families.zero_extent import zero_extent_cases
from generators.ops.draw import Choices
from generators.plan import FAMILY_WEIGHTS, SLOW_FAMILIES, SLOW_FROM, Emphasis, Plan
from generators.programs.recipes import attention, kv_cache, layers, tensor_cores, tiles

RECIPE_FAMILIES = {
    "tensor-cores": tensor_cores.RECIPES,
    "tirx": tiles.RECIPES,
    "llm": attention.RECIPES | kv_cache.RECIPES | layers.RECIPES,
}
STRATEGIES: dict[str, Callable[[Plan], SearchStrategy[Case]]] = {
    "zero-extent": zero_extent_cases,
    "sub-byte": sub_byte_cases,
    "target-attrs": target_attrs_cases,
    "matvec": matvec_cases,
    "graph": graph_cases,
    "schedule": schedule_cases,
    "onnx": onnx_cases,
    "torch": torch_cases,
    "passes": pass_cases,
    "control-flow": control_flow_cases,
    "gradient": gradient_cases,
    "tir": tir_cases,
    "indices": index_cases,
    "primitives": primitive_cases,
    "options": option_cases,
    "meta-schedule": meta_schedule_cases,
    **{family: recipe_cases(recipes) for family, recipes in RECIPE_FAMILIES.items()},
    "model-sized": model_sized_cases,
}
# Consecutive cases that share a subset of operators.
BATCH_SIZE = 50
# Consecutive cases that share an architecture: each needs precompiled headers of its own.
ARCH_RUN = 200
# The most that Hypothesis reads for one example.
_ENTROPY_BYTES = 8192
# An aimed run draws again until a case follows its route. Some routes have no case, such as
# softmax of int8, so it then tries another, and in the end keeps what it has.
_ROUTES_TRIED = 4


def draw_case(
    families: Sequence[str], seed: int, index: int, scale: int = 1, emphasis: Emphasis = ()
) -> tuple[str, Case]:
    """The family and the case at `index`: a pure function of the arguments."""
    random = Random(f"{seed}:{index}")
    batch = Random(f"{seed}/{index // BATCH_SIZE}").getrandbits(32)
    aimed = routes(emphasis)
    # A generator of its own, so that the draws of a run with no aim do not depend on this.
    order = Random(f"{seed}>{index}").sample(aimed, len(aimed))
    for route in (each for each in order[:_ROUTES_TRIED] for _ in range(each.draws)):
        plan = Plan(scale=scale, batch=batch, emphasis=emphasis, route=route)
        weights = plan.weights("family", FAMILY_WEIGHTS)
        fitting = [name for name in families if name in route.families] or families
        if index < SLOW_FROM:
            fitting = [name for name in fitting if name not in SLOW_FAMILIES] or fitting
        (family,) = random.choices(fitting, [weights[name] for name in fitting])
        case = _sampler(family, plan)(random.randbytes(_ENTROPY_BYTES))
        if follows(case, route):
            break
    arch = ARCHITECTURES[(seed + index // ARCH_RUN) % len(ARCHITECTURES)]
    return family, case.built_with(arch=max(arch, f"sm_{case.program.least_arch}"))


def draw_one(family: str, plan: Plan, choices: Choices) -> Case:
    return _sampler(family, plan)(Random(choices.below(2**64)).randbytes(_ENTROPY_BYTES))


@lru_cache(maxsize=32)
def _sampler(family: str, plan: Plan) -> Callable[[bytes], Case]:
    drawn: list[Case] = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(STRATEGIES[family](plan))
    def keep(case: Case) -> None:
        drawn.append(case)

    fuzz_one_input = keep.hypothesis.fuzz_one_input  # type: ignore[attr-defined]

    def sample(entropy: bytes) -> Case:
        fuzz_one_input(entropy)
        if not drawn:
            raise RuntimeError(f"the {family} strategy rejected a draw or ran out of entropy")
        return drawn.pop()

    return sample
