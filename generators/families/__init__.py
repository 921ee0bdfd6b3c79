"""The families, and the case at each index of a campaign."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pkgutil import resolve_name
from random import Random

from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import SearchStrategy

from generators.aim import follows, routes
from generators.build import ARCHITECTURES
from generators.case import Case
from generators.families.more_runs import with_more_runs
from generators.family_rows import FAMILIES, fitting
from generators.ops.draw import Choices
from generators.plan import Emphasis, Plan

_WEIGHTS = {name: family.weight for name, family in FAMILIES.items()}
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
        weights, names = plan.weights("family", _WEIGHTS), fitting(families, route, index)
        (family,) = random.choices(names, [weights[name] for name in names])
        case = _sampler(family, plan)(random.randbytes(_ENTROPY_BYTES))
        if follows(case, route):
            break
    arch = ARCHITECTURES[(seed + index // ARCH_RUN) % len(ARCHITECTURES)]
    case = with_more_runs(case, random) if scale > 1 else case
    return family, case.for_at_least(arch)


@cache
def strategy_of(family: str) -> Callable[[Plan], SearchStrategy[Case]]:
    return resolve_name(f"{__name__}.{FAMILIES[family].strategy}")  # type: ignore[no-any-return]


def draw_one(family: str, plan: Plan, choices: Choices) -> Case:
    return _sampler(family, plan)(Random(choices.below(2**64)).randbytes(_ENTROPY_BYTES))


@lru_cache(maxsize=32)
def _sampler(family: str, plan: Plan) -> Callable[[bytes], Case]:
    drawn: list[Case] = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(strategy_of(family)(plan))
    def keep(case: Case) -> None:
        drawn.append(case)

    fuzz_one_input = keep.hypothesis.fuzz_one_input  # type: ignore[attr-defined]

    def sample(entropy: bytes) -> Case:
        fuzz_one_input(entropy)
        if not drawn:
            raise RuntimeError(f"the {family} strategy rejected a draw or ran out of entropy")
        return drawn.pop()

    return sample
