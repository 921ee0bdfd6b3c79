"""The corpus at a glance."""

from collections.abc import Iterable
from typing import Any, get_args

from triage.entry import Entry, Status
from triage.reports.document import Code, Table


def urgency(entry: Entry) -> tuple[int, str]:
    """A sort key: `Status` lists `new` first."""
    return get_args(Status).index(entry.status), entry.id


def culprit(entry: Entry) -> str:
    return entry.blame.culprit if entry.blame else ""


def entries_table(entries: Iterable[Entry]) -> Table:
    rows = [[e.status, Code(e.id), culprit(e) or "-", Code(e.title)] for e in entries]
    return Table(["Status", "ID", "Culprit", "Title"], rows)


def entry_line(entry: Entry) -> dict[str, Any]:
    """For `--json`."""
    return {
        "id": entry.id,
        "status": entry.status,
        "kind": entry.kind,
        "signature": entry.signatures[0],
        "title": entry.title,
        "culprit": culprit(entry) or None,
        "note": entry.note,
        "upstream": entry.upstream,
    }
