"""The one path from a failure to its bug.

A failure that the baseline does not have is the change's. Otherwise it is known if our fixes mend
it, if a witness sees it, or if it reduces to the like of an entry that has neither. Else it is new.
"""

from collections.abc import Iterator
from typing import NamedTuple

from generators.case import Case
from oracles.outcome import Outcome, Setup
from oracles.verdicts import Kind
from triage.blame.cause import Cause, title
from triage.blame.experiments import Tester
from triage.corpus.entry import Entry
from triage.inquiry import Inquiry
from triage.matching import Known
from triage.reduce.unsteady import repeats

# Each costs a reduction of its own.
OTHERS_KEPT = 3


class Finding(NamedTuple):
    signature: str
    kind: Kind
    title: str
    # Operators left after reduction.
    nodes: int
    # None where the bug was known, or an entry was not asked for.
    entry: Entry | None = None
    # The id of the entry that has the bug, if one does.
    known_as: str = ""
    # With an entry: the setup that has the bug, which may be the baseline or lack some patches.
    setup: Setup | None = None
    mended_by: tuple[str, ...] = ()
    step: str = ""
    # It is of the case as that was given, which has needed no reduction.
    is_whole: bool = False
    # The quick route shows it too.
    is_quick: bool = False


def identify(case: Case, outcome: Outcome, setup: Setup, tester: Tester, known: Known) -> Finding:
    """Which bug it is, for no more work than that takes."""
    return _matched(Inquiry(case, outcome, setup, tester), known, may_stop=True)


def investigate(
    case: Case,
    outcome: Outcome,
    setup: Setup,
    tester: Tester,
    known: Known,
    others: int = OTHERS_KEPT,
    afresh: bool = False,
) -> list[Finding]:
    """This failure's finding, then those of other bugs in it or met in reducing it.

    `afresh` makes an entry of it even if it is known. A failure that never repeats has no finding.
    """
    if not (afresh or repeats(case, outcome, setup, tester.judge)):
        return []
    inquiry = Inquiry(case, outcome, setup, tester)
    finding = _matched(inquiry, Known() if afresh else known)
    if finding.known_as:
        causes = (inquiry.cause.but(fix=name) for name in inquiry.mended_by[1:] if others)
        also = (_finding(inquiry, cause, known) for cause in causes)
        return [finding, *(each for each in also if each.known_as)]
    entry = inquiry.entry(finding.signature).but(resembles=known.resembling(inquiry.cause))
    findings = [finding._replace(entry=entry, setup=inquiry.setup)]
    for other in inquiry.others[: others * (not case.program.may_be_invalid)]:
        findings += investigate(*other, setup, tester, known, others=0)
    return findings


def _matched(inquiry: Inquiry, known: Known, *, may_stop: bool = False) -> Finding:
    for cause in _evidence(inquiry, may_stop):
        if (finding := _finding(inquiry, cause, known)).known_as:
            break
    return finding


def _evidence(inquiry: Inquiry, may_stop: bool) -> Iterator[Cause]:
    """The cause, each time that it is sure enough to be matched. The cheapest comes first."""
    # To reduce a whole script is to run it many times, which only an entry is worth.
    is_script = may_stop and inquiry.case.program.calling == "script"
    if inquiry.look_for_a_cure() or is_script:
        yield inquiry.cause
    if is_script:
        return
    inquiry.reduce(to_the_end=False)
    # On a changed TVM a new bug is likely, so nothing that it does not need may be left beside it.
    if inquiry.cause.fix or (inquiry.cause.witness and not inquiry.setup.is_changed):
        yield inquiry.cause
    inquiry.reduce(to_the_end=True)
    yield inquiry.cause


def _finding(inquiry: Inquiry, cause: Cause, known: Known) -> Finding:
    entry = known.entry_for(cause, inquiry.outcome.tvm, inquiry.setup, inquiry.tester)
    step = entry.cause.step if entry and entry.cause and cause.fix else cause.step
    return Finding(
        entry.signatures[0] if entry else known.unused(str(cause)),
        inquiry.symptom.kind,
        title(inquiry.symptom, inquiry.case, step),
        len(inquiry.case.program.operators()),
        known_as=entry.id if entry else "",
        mended_by=inquiry.mended_by,
        step=step,
        is_whole=inquiry.is_whole,
        is_quick=inquiry.is_quick,
    )
