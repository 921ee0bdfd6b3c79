"""The corpus at a glance."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self, get_args

from oracles.verdicts import Kind
from triage.corpus.folders import Status
from triage.reports.document import Code, Table


class Headline(NamedTuple):
    """What `list` says of an entry, and a line of its `--json`."""

    id: str
    status: str
    kind: str
    signature: str
    title: str
    culprit: str | None
    note: str
    upstream: str
    merged_into: str

    @classmethod
    def of(cls, entry: Any) -> Self:
        """From the content of `entry.json`. Raises `ValueError` if that is not what it takes."""
        try:
            line = cls(
                id=entry["id"],
                status=entry.get("status", "new"),
                kind=entry["evidence"]["symptom"]["kind"],
                signature=entry["signatures"][0],
                title=entry["title"],
                culprit=(entry.get("blame") or {}).get("culprit"),
                note=entry.get("note", ""),
                upstream=entry.get("upstream", ""),
                merged_into=entry.get("merged_into", ""),
            )
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(error) from None
        is_text = all(isinstance(field, str) for field in line._replace(culprit=line.culprit or ""))
        if not (is_text and line.status in get_args(Status) and line.kind in get_args(Kind)):
            raise ValueError(line)
        return line

    @property
    def urgency(self) -> tuple[int, str]:
        """A sort key: `Status` lists `new` first."""
        return get_args(Status).index(self.status), self.id


def headlines_table(lines: Iterable[Headline]) -> Table:
    rows = [[e.status, Code(e.id), e.culprit or "-", Code(e.title)] for e in lines]
    return Table(["Status", "ID", "Culprit", "Title"], rows)
