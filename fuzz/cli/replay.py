"""`tvm-fuzz replay`."""

import time
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fuzz.cli.listing import name_damaged
from fuzz.cli.options import CORPUS, CorpusFolder, Jobs, Json, SkipCode
from fuzz.cli.sandboxes import SetupOptions, announce, local_pool, with_setup_options
from fuzz.output import emit, note, say
from fuzz.sandbox import sanitizer
from fuzz.sandbox.client import Sandbox
from fuzz.stored_code import runnable
from fuzz.tvm.identity import PINNED
from oracles.outcome import Outcome, Setup
from triage import files
from triage.corpus.entry import Entry, Seen
from triage.corpus.replay import Expectation, Replayed, beside_simulator, replayed
from triage.corpus.store import Corpus
from triage.errors import BadInput
from triage.reports.document import counted


@with_setup_options
def replay(
    options: SetupOptions,
    ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="Default: every entry.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write JUnit XML.")] = None,
    baseline_file: Annotated[
        Path | None,
        Option("--baseline", metavar="FILE", help="Hold entries to this earlier `replay --json`."),
    ] = None,
    update: Annotated[
        bool, Option("--update", help="Record the outcomes, except regressions.")
    ] = False,
    sanitize: Annotated[
        bool, Option("--sanitize", help="On a GPU, also run each under compute-sanitizer.")
    ] = False,
    corpus_folder: CorpusFolder = CORPUS,
    skip_code: SkipCode = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    entries = list(map(corpus.get, ids or ())) or list(corpus.entries.values())
    # A merged entry's program is expected to pass once the bug that it joined is marked fixed.
    entries = [entry.but(status=corpus.survivor(entry).status) for entry in entries]
    baseline = _read_baseline(baseline_file) if baseline_file else {}
    if junit and not junit.parent.is_dir():
        raise BadInput(f"cannot write {junit}: there is no folder {junit.parent}.")
    if sanitize and update:
        raise BadInput("give --sanitize or --update, not both.")
    setup = options.resolve()
    if sanitize:
        sanitizer.require(setup)
    if update:
        corpus.require_writable()
    for lack, count in Counter(filter(None, (e.case.program.lack for e in entries))).items():
        note(f"skipping {counted(count, 'bug')}: {lack}")
    entries = [e for e in runnable(entries, corpus, skip=skip_code) if not e.case.program.lack]
    results = []
    with local_pool(setup, jobs, len(entries)) as pool:
        announce(pool, setup)
        if baseline_file or setup.is_own_build:
            note(f"baseline: {baseline_file or f'the outcomes recorded for TVM {PINNED}'}")
        futures = [
            pool.submit(replay_entry, entry, setup, baseline.get(entry.id), sanitize)
            for entry in entries
        ]
        for entry, future in zip(entries, futures, strict=True):
            result = future.result()
            results.append(result)
            emit(_line(entry, result)) if as_json else say(result.describe())
            if update:
                _record(corpus, entry, result, setup)
    if junit:
        from triage.reports.junit import replay_junit

        files.write_atomically(junit, replay_junit(results))
    counts = Counter(
        "as expected" if result.change == "none" else result.change for result in results
    )
    note(
        f"{len(results)} replayed: "
        + ", ".join(f"{count} {change}" for change, count in counts.items())
    )
    damaged_status = name_damaged(() if ids else corpus.damaged.values())
    if any(result.outcome.verdict == "harness-error" for result in results):
        return 3
    return damaged_status or int(any(result.needs_attention for result in results))


def replay_entry(
    sandbox: Sandbox,
    entry: Entry,
    setup: Setup,
    baseline: Expectation | None = None,
    sanitize: bool = False,
) -> Replayed:
    start = time.monotonic()
    outcome = sandbox.judge(entry.case, setup)
    if sanitize:
        outcome = sanitizer.sanitized(entry, outcome, setup, sandbox.variables)
    seconds, before = round(time.monotonic() - start, 3), PINNED * setup.is_own_build
    result = replayed(entry, outcome, setup, seconds, baseline, before)
    # A pass on a card proves little, so only a failure that was expected needs no second look.
    if setup.is_simulated or baseline or (result.change == "none" and outcome.symptom):
        return result

    def control() -> Outcome:
        as_on_card = entry.case.built_with(arch=outcome.card_arch)
        return sandbox.judge(as_on_card, setup.portable.simulated.but(patches=()))

    return beside_simulator(entry, result, replay_entry(sandbox, entry, setup.simulated), control)


def _line(entry: Entry, result: Replayed) -> dict[str, Any]:
    outcome = result.outcome
    line: dict[str, Any] = {"input": entry.id, "verdict": outcome.verdict}
    if symptom := outcome.symptom:
        is_own = outcome.shows(entry.symptom)
        line |= {
            "kind": symptom.kind,
            "signature": entry.signatures[0] if is_own else str(symptom),
            "title": entry.title if is_own else f"{symptom}, on {entry.case.describe()}",
            "symptom": str(symptom),
        }
    if outcome.sanitizer:
        line["sanitizer"] = outcome.sanitizer
    if result.remark:
        line["remark"] = result.remark
    return line | {
        "as_expected": result.change == "none",
        "change": result.change,
        "expected": str(result.expected),
    }


def _record(corpus: Corpus, entry: Entry, result: Replayed, setup: Setup) -> None:
    """Never a regression: recording it would make the next replay accept it."""
    seen = Seen.of(result.outcome, setup)
    if seen in entry.outcomes or result.change == "regression" or seen.verdict == "harness-error":
        return
    corpus.update(entry.id, lambda stored: stored.having_seen(seen))


def _read_baseline(path: Path) -> dict[str, Expectation]:
    baseline = {}
    for number, text in enumerate(files.read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        where = f"{path}, line {number}"
        line = files.parse_json(text, where)
        if not isinstance(line, dict) or not isinstance(line.get("input"), str):
            raise BadInput(f"{where} is not a line of `replay --json`.")
        fields = {"verdict": line.get("verdict"), "symptom": line.get("symptom", "")}
        baseline[line["input"]] = files.validate(Expectation, fields, where)
    return baseline
