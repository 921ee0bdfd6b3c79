"""Investigates a failure in a sandbox, and prepares the files of what it finds."""

from importlib.resources import files
from typing import NamedTuple

from fuzz.sandbox import sanitizer
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from generators.case import Case
from oracles.outcome import Outcome, Setup
from triage.blame.architectures import architectures
from triage.blame.experiments import needed_fixes
from triage.corpus.entry import Entry
from triage.corpus.store import Attachments, Corpus
from triage.dedup.matching import Known
from triage.pipeline import OTHERS_KEPT, Finding, investigate
from triage.reports import cuda_repro
from triage.reports.repro import Reproducer


class Found(NamedTuple):
    finding: Finding
    attachments: Attachments

    def store(self, corpus: Corpus) -> Entry | None:
        """Its entry, if that is new to the corpus."""
        if self.finding.known_as and not corpus.matching(self.finding.signature):
            corpus.update(self.finding.known_as, lambda e: e.also_known_as(self.finding.signature))
        if self.finding.entry is None:
            return None
        entry, is_new = corpus.add(self.finding.entry, self.attachments)
        return entry if is_new else None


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
    entry = with_architectures(sandbox, entry, setup)
    if not setup.is_simulated and sanitizer.executable():
        evidence = sanitizer.sanitized(entry, entry.evidence, setup, sandbox.variables)
        entry = entry.but(evidence=evidence)
    return Found(finding._replace(entry=entry), attachments(sandbox, entry, setup))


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
        for name in needed_fixes(entry.case, entry.evidence, setup, sandbox.judge):
            source = (files("fuzz.fixes") / f"{name}.py").read_text()
            prelude[f"fix_{name}.py"] = f"{source}\n\nif is_needed():\n    apply()\n"
        prelude |= {f"patch_{n}.py": patch.source for n, patch in enumerate(setup.patches, 1)}
    found = Reproducer(entry, prelude).attachments()
    if entry.is_of_ptxas:
        recording = sandbox.call(
            Request(setup.simulated, Service.record, entry.case, setup.simulated)
        )
        found |= cuda_repro.attachments(entry, recording) if recording else {}
    return found
