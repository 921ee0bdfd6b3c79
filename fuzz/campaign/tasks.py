"""What a campaign asks of a pool. Each task takes a sandbox first, and returns plain data."""

import functools
import time
import traceback
from typing import NamedTuple

from fuzz.campaign import around, findings
from fuzz.campaign.backlog import Draw, Failure
from fuzz.campaign.combinations import combinations
from fuzz.devices import require_arch
from fuzz.sandbox.client import Sandbox, Stopped
from fuzz.sandbox.messages import Request, Service
from generators.case import Case
from generators.plan import Emphasis
from oracles.outcome import Outcome, Ptx, Setup
from triage.blame.cause import title
from triage.classify.tracebacks import scrub
from triage.corpus.runs import Around, CaseRecord
from triage.errors import BadInput, BrokenEnvironment, last_line
from triage.matching import Known

_REASON_LIMIT = 200
# To learn what a change has mended, without running every case twice.
_PASSES_PER_COMPARISON = 4
# One case in so many takes TVM's own route, to test its real headers and its JIT.
CASES_PER_FULL_TRIAL = 16


class Source(NamedTuple):
    """What decides each case, and what it runs on."""

    families: tuple[str, ...]
    seed: int
    scale: int
    setup: Setup
    emphasis: Emphasis = ()
    # Takes the place of each case's own.
    arch: str = ""
    reach: bool = False
    quick: bool = False
    around: Around | None = None


class Tried(NamedTuple):
    record: CaseRecord
    # Only where it did not pass, and could be drawn.
    case: Case | None
    outcome: Outcome
    draw: Draw | None = None


class Triaged(NamedTuple):
    found: list[findings.Found]
    error: str
    took_s: float


def try_cases(sandbox: Sandbox, source: Source, indices: range) -> list[Tried]:
    return [_draw_and_try(sandbox, source, index) for index in indices]


def _draw_and_try(sandbox: Sandbox, source: Source, index: int) -> Tried:
    families, seed, scale, setup, emphasis, *_ = source
    draw = Draw(families=families, seed=seed, index=index, scale=scale, emphasis=emphasis)
    if source.around:
        place = source.around.centres, seed, index, scale
        drawn = sandbox.call(Request(setup, Service.draw_neighbour, *place))
    else:
        drawn = _drawn(sandbox, draw, setup)
    if isinstance(drawn, str):
        reason = last_line(drawn)
        record = CaseRecord(case=index, family="", verdict="harness-error", reason=reason)
        return Tried(record, None, Outcome(verdict="harness-error", traceback=scrub(drawn)))
    tried = try_case(sandbox, source, index, *drawn)
    if tried.case:
        return tried._replace(draw=draw)
    # Nearly every case passes, and all that is sent of it passes through one process.
    return tried._replace(outcome=tried.outcome.but(ptx=Ptx(), kernels=(), forms=(), reached=()))


def _drawn(sandbox: Sandbox, draw: Draw, setup: Setup) -> tuple[str, Case] | str:
    return sandbox.call(Request(setup, Service.draw, **dict(draw)))


def try_case(sandbox: Sandbox, source: Source, index: int, family: str, case: Case) -> Tried:
    case = case.built_with(arch=source.arch) if source.arch else case
    setup = source.setup.but(quick=source.quick and index % CASES_PER_FULL_TRIAL > 0)
    outcome = _judged(sandbox, case, setup.but(reach=source.reach))
    # The cards of a box or a cluster may differ.
    require_arch(source.arch, outcome.card_arch)
    if source.around and outcome.verdict != "pass":
        return _as_a_neighbour(sandbox, setup, index, family, case, outcome)
    return _recorded(sandbox, setup, index, family, case, outcome)


def _as_a_neighbour(
    sandbox: Sandbox, setup: Setup, index: int, family: str, case: Case, outcome: Outcome
) -> Tried:
    @functools.cache
    def retry(other: Setup) -> Outcome:
        return outcome if other == setup else _judged(sandbox, case, other)

    tried = _recorded(sandbox, setup.but(against=None), index, family, case, outcome)
    symptom = outcome.symptom
    effect = around.effect(setup, retry)
    record = tried.record.but(
        effect=effect,
        introduced=effect == "broken",
        title=title(symptom, case) if symptom else f"{outcome}, on {case.describe()}",
    )
    return tried._replace(record=record)


def _judged(sandbox: Sandbox, case: Case, setup: Setup) -> Outcome:
    """Only TVM's own route can make a finding. What may be a hang gets more time in triage."""
    setup = setup.but(impatient=True)
    quick = sandbox.judge(case, setup)
    if not setup.quick or quick.verdict not in ("finding", "harness-error") or _is_hang(quick):
        return quick
    if quick.route == "own":
        return quick.but(route="confirmed")
    own = sandbox.judge(case, setup.but(quick=False))
    route = "confirmed" if own.shows(quick.symptom) else "own"
    # A sandbox reports each part that is reached only once.
    return own.but(route=route, reached=quick.reached + own.reached)


def _is_hang(outcome: Outcome) -> bool:
    return outcome.symptom is not None and outcome.symptom.kind == "hang"


def _recorded(
    sandbox: Sandbox, setup: Setup, index: int, family: str, case: Case, outcome: Outcome
) -> Tried:
    symptom, before = outcome.symptom, None
    is_sampled = outcome.verdict == "pass" and index % _PASSES_PER_COMPARISON == 0
    if setup.baseline and (symptom or is_sampled):
        before = _judged(sandbox, case, setup.baseline.but(quick=outcome.route == "quick"))
    record = CaseRecord(
        case=index,
        family=family,
        verdict=outcome.verdict,
        symptom=str(symptom or ""),
        silent=bool(symptom and symptom.silent),
        introduced=bool(symptom and before and before.verdict in ("pass", "unsupported")),
        mended=str(before.symptom or "") if before and not symptom else "",
        reason="" if symptom else outcome.message.partition("\n")[0][:_REASON_LIMIT],
        operators=tuple(dict.fromkeys(case.program.operators())),
        dtypes=tuple(dict.fromkeys([*(t.dtype for t in case.inputs), *case.program.conversions()])),
        pipeline=case.build.pipeline,
        rules=outcome.rules,
        launches=outcome.launches,
        judged_by=outcome.judged_by,
        quick=outcome.route == "quick",
        ptx_bytes=outcome.ptx.size,
        # The coordinator strikes out those that the run has had.
        novel=combinations(case, outcome),
        reached=outcome.reached,
        device=setup.device,
    )
    return Tried(record, None if outcome.verdict == "pass" else case, outcome)


def triage_redrawn(sandbox: Sandbox, failure: Failure, known: Known) -> Triaged:
    """The stored case is never run: it only has to be the one that our generators give."""
    drawn = _drawn(sandbox, failure.draw, failure.setup) if failure.draw else ""
    if isinstance(drawn, str) or drawn[1].built_with(arch=failure.case.build.arch) != failure.case:
        return Triaged([], "", 0)
    return triage(sandbox, failure, known)


def triage_neighbour(sandbox: Sandbox, failure: Failure, known: Known, entry_id: str) -> Triaged:
    """What the baseline shares is reduced there, perhaps to the very bug that the change mends."""
    first, setup = triage(sandbox, failure, known), failure.setup
    is_proven = entry_id.rpartition("-")[2] in known.owners.values()
    if setup.baseline and is_proven and entry_id in (each.finding.known_as for each in first.found):
        again = triage(sandbox, failure.but(setup=setup.but(against=None)), known)
        return again._replace(took_s=first.took_s + again.took_s)
    return first


def triage(sandbox: Sandbox, failure: Failure, known: Known) -> Triaged:
    start = time.monotonic()
    found, error = [], ""
    try:
        case, outcome, setup = failure.case, failure.outcome, failure.setup
        outcome = sandbox.judge(case, setup) if _is_hang(outcome) else outcome
        found = findings.triage(sandbox, case, outcome, setup, known) if outcome.symptom else []
    except (Stopped, BadInput, BrokenEnvironment):
        raise
    except Exception:
        error = scrub(traceback.format_exc())
    return Triaged(found, error, round(time.monotonic() - start, 2))
