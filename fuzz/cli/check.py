"""`tvm-fuzz check`."""

from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from fuzz.campaign import findings
from fuzz.cli import readers
from fuzz.cli.options import CORPUS, Against, Arch, CorpusFolder, Jobs, Json
from fuzz.cli.readers.onnx_files import OutOfScope
from fuzz.cli.sandboxes import (
    ReductionProgress,
    SetupOptions,
    announce,
    local_pool,
    with_setup_options,
)
from fuzz.devices import require_arch
from fuzz.output import emit, say
from fuzz.sandbox.client import Sandbox
from generators.case import Case
from oracles.outcome import Outcome, Setup
from triage.corpus.store import Corpus
from triage.dedup.matching import Known
from triage.pipeline import identify
from triage.reports.document import counted


class _Checked(NamedTuple):
    outcome: Outcome
    on_baseline: Outcome | None = None
    found: Sequence[findings.Found] = ()


@with_setup_options
def check(
    options: SetupOptions,
    names: Annotated[
        list[str],
        Argument(metavar="FILE...", help="A .onnx model, a case .json, TVMScript .py or an entry."),
    ],
    feed: Annotated[
        Path | None,
        Option("--inputs", metavar="FEED", help="An .npz file or an ONNX test_data_set folder."),
    ] = None,
    save: Annotated[bool, Option("--save", help="Reduce each finding into the corpus.")] = False,
    corpus_folder: CorpusFolder = CORPUS,
    against: Against = None,
    arch: Arch = "",
    jobs: Jobs = None,
    as_json: Json = False,
) -> int:
    corpus = Corpus(corpus_folder)
    # Every file is read before any is run, so that bad input leaves nothing behind.
    read = [_read(name, feed, corpus) for name in names]
    setup = options.resolve(against)
    if save:
        corpus.require_writable()
    with local_pool(setup, jobs, len(names)) as pool:
        cases = [
            pool.submit(readers.read_script, each, feed, setup).result()
            if isinstance(each, Path)
            else each
            for each in read
        ]
        require_arch(arch, announce(pool, setup).card_arch)
        if arch:
            cases = [c.built_with(arch=arch) if isinstance(c, Case) else c for c in cases]
        known = Known([*corpus.entries.values()], [*corpus.entries])
        futures: list[Future[_Checked]] = [
            pool.submit(_check, case, setup, known, save) for case in cases
        ]
        verdicts = set()
        for name, future in zip(names, futures, strict=True):
            checked = future.result()
            line = _line(name, checked, corpus, save)
            emit(line) if as_json else say(_text(line, checked.outcome))
            verdicts.add(checked.outcome.verdict)
    return 3 if "harness-error" in verdicts else int("finding" in verdicts)


def _read(name: str, feed: Path | None, corpus: Corpus) -> Case | Path | Outcome:
    try:
        return readers.read_case(name, feed, corpus)
    except OutOfScope as error:
        return Outcome(verdict="inconclusive", message=str(error))


def _check(
    sandbox: Sandbox, case: Case | Outcome, setup: Setup, known: Known, save: bool
) -> _Checked:
    if isinstance(case, Outcome):
        return _Checked(case)
    outcome = sandbox.judge(case, setup)
    before = sandbox.judge(case, setup.baseline) if setup.baseline else None
    if outcome.symptom is None:
        return _Checked(outcome, before)
    sandbox.on_smaller = ReductionProgress()
    if save:
        # Other bugs that reduction meets on the way are no part of the user's file.
        return _Checked(
            outcome, before, findings.triage(sandbox, case, outcome, setup, known, others=0)
        )
    return _Checked(
        outcome, before, [findings.Found(identify(case, outcome, setup, sandbox, known), {})]
    )


def _line(name: str, checked: _Checked, corpus: Corpus, save: bool) -> dict[str, Any]:
    line: dict[str, Any] = {"input": name, "verdict": checked.outcome.verdict}
    for found in checked.found:
        found.store(corpus)
    if checked.found:
        finding = checked.found[0].finding
        line |= {"kind": finding.kind, "signature": finding.signature, "title": finding.title}
        if entry := corpus.matching(finding.signature):
            line |= {"id": entry.id} | (
                {"resembles": entry.resembles} if finding.entry and entry.resembles else {}
            )
        line |= {"nodes": finding.nodes} if save else {}
    line |= {"baseline": str(checked.on_baseline)} if checked.on_baseline else {}
    return line | checked.outcome.model_dump(include={"message", "judged_by", "compared", "checks"})


def _text(line: dict[str, Any], outcome: Outcome) -> str:
    detail = [
        outcome.traceback
        if outcome.verdict == "harness-error"
        else outcome.message.partition("\n")[0][:300]
    ]
    if outcome.mismatch:
        detail += [
            f"at {list(d.index)}: {d.actual}, not {d.expected}" for d in outcome.mismatch.first
        ]
    if outcome.judged_by:
        what = ", ".join(outcome.checks) or counted(outcome.compared, "element")
        detail.append(f"judged by {' and '.join(outcome.judged_by)}: {what}")
    if "id" in line:
        detail.append(f"in the corpus as {line['id']}")
    if "resembles" in line:
        detail.append(f"new, resembles {line['resembles']}")
    if "baseline" in line:
        detail.append(f"on the baseline: {line['baseline']}")
    headline = f"{line['input']}: {line['verdict']}" + (
        f": {line['title']}" if "title" in line else ""
    )
    return "\n  ".join([headline, *filter(None, detail)])
