"""What a run around an entry came to."""

from collections.abc import Sequence

from triage.corpus.runs import AroundSummary, CaseRow, EntryState, Summary
from triage.reports.document import Code, Table, counted

STATES: dict[EntryState, str] = {
    "mended": "mended",
    "fails": "does not pass",
    "other-bug": "fails by another bug, as it does with our fix",
    "passes": "passes",
}


def around_headline(summary: Summary, around: AroundSummary, problems: str) -> str:
    """`problems` are those that any run may have."""
    name, neighbours = around.name, counted(summary.cases, "neighbour")
    states = [row.state for row in around.entries]
    if not around.is_changed:
        entry = f"{name} {'fails' if 'fails' in states else 'passes'}"
        having = f"{len(around.unmended):,} of {neighbours} {_have(around.unmended)} its bug"
        return f"{entry}, and {having}; {problems or 'nothing new'}"
    # Otherwise a new finding is the baseline's, since the change's own are among what it breaks.
    is_open = (
        summary.harness_errors
        or summary.pending
        or summary.baseline is None
        or any(row.regression for row in summary.findings)
    )
    faults = {
        f"{name} still fails": states[0] == "fails",
        f"{counted(states.count('fails'), 'duplicate')} of it not mended": states[0] != "fails"
        and "fails" in states,
        f"{len(around.unmended):,} still {_have(around.unmended)} its bug": around.unmended,
        f"{len(around.broken):,} broken by the change": around.broken,
        "no neighbour passes": not summary.verdicts["pass"],
    }
    found = [fault for fault, is_found in faults.items() if is_found]
    if found or (is_open and problems):
        return f"Around {name}, in {neighbours}: {', '.join(filter(None, (*found, problems)))}"
    if summary.baseline is None:
        return f"{name} passes, and nothing is new in {neighbours}"
    also = f"; {problems} that the baseline has too" * bool(problems)
    if "mended" not in states:
        return f"The change breaks nothing in {neighbours}, but {name} passes without it too{also}"
    return f"The change mends {name} and breaks nothing in {neighbours}{also}"


def around_tables(around: AroundSummary) -> dict[str, Table]:
    entries = [[Code(row.id), STATES[row.state], Code(row.outcome)] for row in around.entries]
    return {
        "The entry and its duplicates": Table(["ID", "State", "Outcome"], entries),
        "Neighbours that the change breaks": _table(around.broken),
        "Neighbours that have the entry's bug": _table(around.unmended),
    }


def _have(rows: Sequence[CaseRow]) -> str:
    return "has" if len(rows) == 1 else "have"


def _table(rows: Sequence[CaseRow]) -> Table:
    cells = [[Code(f"cases/{row.case}.json"), Code(row.title)] for row in rows]
    return Table(["Case", "Title"], cells)
