"""On another TVM than the pinned one, each family proves that it can get a verdict."""

from collections import Counter

from fuzz.campaign import tasks
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.pool import Pool
from generators.aim import as_emphasis, routes
from generators.family_rows import FAMILIES, SLOW_FROM, fitting
from triage.corpus.runs import Settings
from triage.errors import BrokenEnvironment


def proven(settings: Settings, pool: Pool) -> Settings:
    """Without the families that cannot. Our tests prove them all on the pinned TVM."""
    if settings.setup.tvm is None or settings.around:
        return settings
    last, aimed = (settings.cases or SLOW_FROM + 1) - 1, routes(as_emphasis(settings.aim))
    drawn = {name for route in aimed for name in fitting(settings.families, route, last)}
    tries = {name: pool.submit(_obstacle, name, settings) for name in FAMILIES if name in drawn}
    left_out = {name: why for name, each in tries.items() if (why := each.result())}
    if left_out.keys() == drawn:
        said = "; ".join(f"{name}: {why}" for name, why in left_out.items())
        raise BrokenEnvironment(f"no family works on TVM {settings.environment.label} ({said}).")
    families = tuple(name for name in settings.families if name not in left_out)
    return settings.but(families=families, left_out=left_out)


def _obstacle(sandbox: Sandbox, family: str, settings: Settings) -> str:
    """Empty once a case passes or shows a bug."""
    setup = settings.setup.stock.but(against=None)
    source = tasks.Source((family,), 0, 1, setup, quick=settings.quick)
    reasons = Counter[str]()
    for index in range(1, FAMILIES[family].probes + 1):
        [tried] = tasks.try_cases(sandbox, source, range(index, index + 1))
        if tried.record.verdict in ("pass", "finding"):
            return ""
        reasons[tried.record.reason or tried.record.verdict] += 1
    return reasons.most_common(1)[0][0]
