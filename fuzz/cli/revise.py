"""`tvm-fuzz reduce` and `tvm-fuzz blame`: more work on an entry that exists."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from fuzz.campaign import findings
from fuzz.cli.options import CORPUS, CorpusFolder, EntryId, Json
from fuzz.cli.sandboxes import ReductionProgress, SetupOptions, local_pool, with_setup_options
from fuzz.output import emit, note, say
from fuzz.sandbox.client import Sandbox
from fuzz.stored_code import runnable
from generators.case import Case
from oracles.outcome import Baseline, Outcome, Setup
from triage.blame.cause import cause_of, title
from triage.blame.experiments import blame as run_experiments
from triage.blame.needs import needs
from triage.blame.steps import UNKNOWN
from triage.corpus.entry import Entry, Seen
from triage.corpus.store import Corpus
from triage.errors import BadInput
from triage.matching import Known
from triage.reports.blamed import blame_blocks, releases_table
from triage.reports.repro import Reproducer, stored_prelude
from triage.reports.text import to_text

_OF_THE_BUG = ("id", "status", "note", "upstream", "signatures", "resembles", "met_in")


@with_setup_options
def reduce(
    options: SetupOptions,
    wanted: EntryId,
    corpus_folder: CorpusFolder = CORPUS,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    setup = options.resolve()
    corpus.require_writable()
    runnable([entry], corpus, skip=False, with_patches=True)
    with local_pool(setup, 1) as pool:
        setup, outcome = pool.submit(_reproduce, entry, setup).result()
        progress = ReductionProgress()
        known = findings.known_in(corpus)
        try:
            own, *others = pool.submit(
                _reduced, entry.case, outcome, setup, progress, known
            ).result()
        except KeyboardInterrupt:
            _keep_the_best(corpus, entry, progress)
            raise
    fresh = own.finding.entry
    assert fresh is not None

    def revised(stored: Entry) -> Entry:
        kept = {name: getattr(stored, name) for name in _OF_THE_BUG}
        if fresh.case == stored.case:
            # What was seen of this very case on other setups still holds.
            kept |= {"outcomes": stored.having_seen(*fresh.outcomes).outcomes}
            kept |= {"blame": stored.blame or fresh.blame}
        return fresh.but(**kept)

    entry = corpus.update(entry.id, revised, own.attachments)
    met = [other for found in others if (other := found.store(corpus)[1])]
    for other in met:
        note(f"new: {other.title}  [{other.id}]")
    if as_json:
        emit({"id": entry.id, "title": entry.title, "nodes": own.finding.nodes})
    else:
        say(f"{entry.id}: {entry.title}")
    return int(bool(met))


def _reduced(
    sandbox: Sandbox,
    case: Case,
    outcome: Outcome,
    setup: Setup,
    progress: ReductionProgress,
    known: Known,
) -> list[findings.Found]:
    sandbox.on_smaller = progress
    return findings.triage(sandbox, case, outcome, setup, known, afresh=True)


def _keep_the_best(corpus: Corpus, entry: Entry, progress: ReductionProgress) -> None:
    if alike := [each for each in progress.smaller if each[1].shows(entry.symptom)]:
        case, evidence = min(reversed(alike), key=lambda each: len(each[0].program.operators()))
        changes: dict[str, Any] = {
            "case": case,
            "evidence": evidence,
            "nearest_pass": None,
            "outcomes": (),
            "architectures": {},
        }
        changes["title"] = title(entry.symptom, case, entry.cause.step if entry.cause else UNKNOWN)
        prelude = stored_prelude(entry, corpus.folders[entry.id])
        seen = Seen.of(evidence, entry.found_with)
        files = Reproducer(entry.but(**changes), prelude).attachments()
        corpus.update(entry.id, lambda stored: stored.but(**changes).having_seen(seen), files)
        note(f"interrupted: kept {case.describe()}")


@with_setup_options
def blame(
    options: SetupOptions,
    wanted: EntryId,
    corpus_folder: CorpusFolder = CORPUS,
    tvm: Annotated[
        list[str] | None,
        Option(metavar="VERSION|DIR", help="Try it on this TVM too. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    entry = corpus.get(wanted)
    rows = [options._replace(tvm=version).resolve() for version in tvm or ()]
    setups = [options.resolve(), *rows]
    corpus.require_writable()
    runnable([entry], corpus, skip=False, with_patches=True)
    with local_pool(setups[0], 1) as pool:
        entry = pool.submit(_blamed, entry, setups, rows).result()
    report = entry.blame
    assert report is not None
    found = {name: getattr(entry, name) for name in ("blame", "cause", "needs", "architectures")}
    files = Reproducer(entry, stored_prelude(entry, corpus.folders[entry.id])).attachments()
    corpus.update(entry.id, lambda stored: stored.but(**found).having_seen(*entry.outcomes), files)
    if as_json:
        emit({"id": entry.id} | report.model_dump() | {"releases": entry.releases})
    else:
        say(f"{entry.title}\n{to_text([*blame_blocks(entry), releases_table(entry.releases)])}")
    return 0


def _blamed(
    sandbox: Sandbox, entry: Entry, setups: Sequence[Setup], rows: Sequence[Setup]
) -> Entry:
    setup, traced = _reproduce(sandbox, entry, *setups)
    diagnosis = sandbox.diagnose(entry.case, traced, setup)
    report = run_experiments(entry.case, traced, diagnosis, setup, sandbox.judge)
    for row in rows:
        outcome = sandbox.judge(entry.case, row.stock)
        if outcome.verdict != "harness-error":
            entry = entry.having_seen(Seen.of(outcome, row.stock))
    assert traced.symptom is not None
    fix = report.fix.partition(" and ")[0] * (not entry.change)
    witness = "" if fix or entry.change else "".join(diagnosis.witnesses[:1])
    evidence = {"change": entry.change, "fix": fix, "witness": witness}
    cause = cause_of(traced.symptom, entry.case, diagnosis, **evidence)
    needed = needs(entry.case, diagnosis)
    entry = findings.with_its_fault(entry.but(blame=report, cause=cause, needs=needed))
    # Another release may need other architectures than the one that repro.py names.
    is_as_seen = traced.tvm == entry.evidence.tvm and setup.device == entry.found_with.device
    return findings.with_architectures(sandbox, entry, setup) if is_as_seen else entry


def _reproduce(sandbox: Sandbox, entry: Entry, *setups: Setup) -> tuple[Setup, Outcome]:
    """The first of these that shows the bug, as it is or with the entry's fixes and patches.

    Stock TVM comes next, since a fix may repair its bug. A bug that stands behind another needs all
    the fixes but its own.
    """
    found = entry.found_with
    as_found = [s.but(fixes=f, patches=found.patches) for f in (found.fixes, False) for s in setups]
    own = [entry.cause.fix] if entry.cause and entry.cause.fix else []
    as_found += [s.but(fixes=True, without_fixes=own) for s in setups if own]
    # What a change made is still told by its baseline, and a refusal is no failure without one.
    candidates = [
        each.but(against=Baseline()) if entry.change and each.is_changed else each
        for each in (*setups, *as_found)
    ]
    for setup in dict.fromkeys(candidates):
        for _ in range(10 if entry.flaky_rate else 1):
            outcome = sandbox.judge(entry.case, setup.but(trace=True))
            if outcome.shows(entry.symptom):
                return setup, outcome
    raise BadInput(
        f"{entry.id} does not fail here as recorded: it gives {outcome}. "
        f"It was seen on TVM {entry.evidence.tvm} ({found.device}); see --tvm and --device."
    )
