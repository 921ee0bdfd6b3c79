"""What TVM's commits since an earlier run have broken and mended.

That run's TVM may be gone, so its journal stands for it: its cases are drawn and tried again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fuzz.campaign import tasks
from fuzz.campaign.backlog import Backlog, Failure
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.redraw import is_as_recorded, planned
from fuzz.fixes import catalogue
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.pool import Pool
from generators.plan import Emphasis
from oracles.outcome import Setup
from triage.blame.cause import title
from triage.corpus.folders import SHIPPED
from triage.corpus.runs import BugRow, CaseRecord, CaseRow, Settings, Since, TriageRecord
from triage.corpus.store import Corpus, read_entry
from triage.errors import BadInput

# A minute of a GPU box. A shorter run tries no more than its own cases, or one for each second.
_MOST_PASSES = 2000
_FAILURES_OF_A_BUG = 3

_Planned = tuple[CaseRecord, Emphasis]


def find_previous(path: Path) -> RunFolder | None:
    """That run, or the latest in a folder of runs. The first night has none."""
    if not path.is_dir():
        raise BadInput(f"--previous {path} is not a folder.")
    runs = [each for each in map(RunFolder, (path, *path.glob("*/"))) if each.has_run]
    ordinary = (each for each in runs if not each.settings().around)
    return max(ordinary, key=lambda each: each.settings().started, default=None)


def compared(
    previous: RunFolder, now: Settings, corpus: Corpus, pool: Pool, fixes: Iterable[str]
) -> Since:
    """What has broken is left in the backlog, for the run to reduce."""
    then = previous.settings()
    since = Since(started=then.started, tvm=then.environment.label)
    unneeded = then.since.unneeded_fixes if then.since else ()
    if since.tvm == now.environment.label:
        return since.but(unneeded_fixes=unneeded, remark="TVM has not changed")
    probes = {name: pool.submit(_is_unneeded, name, now.setup) for name in fixes if now.setup.tvm}
    since = since.but(unneeded_fixes=tuple(name for name, each in probes.items() if each.result()))
    since = since.but(newly_unneeded=tuple(n for n in since.unneeded_fixes if n not in unneeded))
    if _conditions(then) != _conditions(now):
        return since.but(remark="its fixes, patches or device differ, so its cases prove nothing")

    cases = {record.case: (record, plan) for record, plan in planned(previous)}
    by_bug = defaultdict[str, list[_Planned]](list)
    for record in previous.records():
        if isinstance(record, TriageRecord) and record.triaged is not None:
            for entry in filter(None, map(corpus.matching, record.signatures[:1])):
                by_bug[entry.id].append(cases[record.triaged])

    def again(chosen: Sequence[_Planned]) -> Iterator[tasks.Tried]:
        futures = [pool.submit(_tried_again, *each, then, now.setup) for each in chosen]
        return filter(None, (each.result() for each in futures))

    failures = {bug: again(each[:_FAILURES_OF_A_BUG]) for bug, each in by_bug.items()}
    passes = [each for each in cases.values() if each[0].verdict == "pass"]
    most = min(_MOST_PASSES, now.cases or int(now.seconds or _MOST_PASSES) or 1)
    results = [*again(passes[:: -(-len(passes) // most) or 1])]
    broken = [each for each in results if each.record.verdict in ("finding", "unsupported")]
    for _, case, outcome, draw in broken:
        if case and outcome.symptom:
            Backlog(corpus).save(Failure(case=case, outcome=outcome, setup=now.setup, draw=draw))
    mended = (bug for bug, each in failures.items() if {t.record.verdict for t in each} == {"pass"})
    return since.but(
        passes_tried=len(results),
        broken=tuple(map(_row, broken)),
        mended=tuple(BugRow(id=bug, title=corpus.entries[bug].title) for bug in mended),
    )


def _conditions(settings: Settings) -> object:
    setup = settings.setup
    return setup.fixes, setup.patches, setup.device, settings.environment.card_arch


def _is_unneeded(sandbox: Sandbox, name: str, setup: Setup) -> bool:
    """The simulator decides, since a card hides some faults."""
    [folder] = SHIPPED.glob(f"*-{catalogue()[name].entry}")
    stock = Setup(tvm=setup.tvm, fixes=False, quick=True, impatient=True)
    return sandbox.judge(read_entry(folder).case, stock).is_sound


def _tried_again(
    sandbox: Sandbox, record: CaseRecord, emphasis: Emphasis, then: Settings, setup: Setup
) -> tasks.Tried | None:
    """None if this tvm-fuzz draws another case."""
    place = then.families, then.seed, then.scale, setup.but(against=None), emphasis
    source = tasks.Source(*place, arch=then.arch, quick=then.quick)
    [tried] = tasks.try_cases(sandbox, source, range(record.case, record.case + 1))
    return tried if is_as_recorded(record, tried.record.family, tried.record.operators) else None


def _row(tried: tasks.Tried) -> CaseRow:
    record, case, outcome, _ = tried
    assert case is not None
    symptom = outcome.symptom
    said = title(symptom, case) if symptom else f"{outcome}, on {case.describe()}"
    return CaseRow(case=record.case, title=said)
