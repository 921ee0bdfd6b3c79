"""Investigates a failure in a sandbox, and prepares the files of what it finds."""

import functools
import pickle
from typing import Any, NamedTuple

from fuzz.fixes import catalogue
from fuzz.fixes.bundle import bundle
from fuzz.sandbox import sanitizer
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from generators.case import Case
from oracles.outcome import Outcome, Setup
from triage.blame.architectures import architectures
from triage.blame.cures import fixes_before
from triage.blame.steps import UNKNOWN
from triage.corpus.entry import Entry
from triage.corpus.store import Attachments, Corpus
from triage.matching import Known
from triage.pipeline import OTHERS_KEPT, Finding, investigate
from triage.reports import cuda_repro
from triage.reports.parts import part_of
from triage.reports.repro import Reproducer


class Found(NamedTuple):
    finding: Finding
    attachments: Attachments

    def store(self, corpus: Corpus) -> tuple[str, Entry | None]:
        """The signature that it is counted under, and its entry if that is new to the corpus."""
        if self.finding.entry is None:
            return self.finding.signature, None
        entry, is_new = corpus.add(self.finding.entry, self.attachments)
        return entry.signatures[0], entry if is_new else None


class _PickledOnce(Known):
    """It goes to another process with every failure."""

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(Known(*self))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)


def known_in(corpus: Corpus) -> Known:
    owners = {name: each.entry for name, each in catalogue().items()}
    return _PickledOnce([*corpus.entries.values()], owners)


def triage(
    sandbox: Sandbox,
    case: Case,
    outcome: Outcome,
    setup: Setup,
    known: Known,
    others: int = OTHERS_KEPT,
    afresh: bool = False,
) -> list[Found]:
    findings = investigate(case, outcome, setup, sandbox, known, others, afresh)
    return [_prepared(sandbox, finding) for finding in findings]


def _prepared(sandbox: Sandbox, finding: Finding) -> Found:
    entry, setup = finding.entry, finding.setup
    if entry is None or setup is None:
        return Found(finding, {})
    # Where TVM lay on this machine means nothing on another.
    entry = entry.but(environment=sandbox.environment(setup).but(path=""))
    if entry.case.program.oracle == "meaning" and entry.kind == "wrong-result":
        entry = entry.but(case=sandbox.call(Request(setup, Service.with_values, entry.case)))
    entry = with_architectures(sandbox, with_its_fault(entry), setup.but(quick=finding.is_quick))
    if not setup.is_simulated and sanitizer.executable():
        evidence = sanitizer.sanitized(entry, entry.evidence, setup, sandbox.variables)
        entry = entry.but(evidence=evidence)
    return Found(finding._replace(entry=entry), attachments(sandbox, entry, setup))


def with_its_fault(entry: Entry) -> Entry:
    """Where a fix or a witness says which function is wrong. The first bad step may be later."""
    source = entry.cause and catalogue().get(entry.cause.fix or entry.cause.witness)
    if not (source and entry.blame):
        return entry
    blame, part = entry.blame, part_of("", source.file)
    culprit = blame.culprit
    if part and part != part_of(culprit, blame.file):
        culprit = part if culprit == UNKNOWN else f"{part}, seen in {culprit}"
    fault = {"culprit": culprit, "file": source.file, "function": source.function, "doubt": ""}
    return entry.but(blame=blame.but(**fault))


def with_architectures(sandbox: Sandbox, entry: Entry, setup: Setup) -> Entry:
    """As `repro.py` meets them: on stock TVM, if that has the bug."""
    if entry.flaky_rate or entry.kind == "hang":
        return entry
    setup = setup.stock if entry.shows_on_stock else setup
    return entry.but(architectures=architectures(entry.case, entry.evidence, setup, sandbox.judge))


def attachments(sandbox: Sandbox, entry: Entry, setup: Setup) -> Attachments:
    """`repro.py` and what it reads. It brings any fixes and patches that stand before the bug."""
    prelude = {}
    if not entry.shows_on_stock:
        retry = functools.partial(sandbox.judge, entry.case)
        # A hang has been confirmed, so the usual time limit serves.
        for name in fixes_before(entry.evidence, setup.but(impatient=entry.kind == "hang"), retry):
            prelude[f"fix_{name}.py"] = bundle([name])
        prelude |= {f"patch_{n}.py": patch.source for n, patch in enumerate(setup.patches, 1)}
    found = Reproducer(entry, prelude).attachments()
    if entry.is_of_ptxas:
        recording = sandbox.call(
            Request(setup.simulated, Service.record, entry.case, setup.simulated)
        )
        found |= cuda_repro.attachments(entry, recording) if recording else {}
    return found
