"""The corpus at a glance."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self, get_args

from oracles.verdicts import Kind
from triage.corpus.folders import Status
from triage.reports.document import Code, Table
from triage.reports.harm import Harm, releases
from triage.reports.parts import part_of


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
    part: str
    harm: Harm
    releases: list[str]

    @classmethod
    def of(cls, entry: Any) -> Self:
        """From the content of `entry.json`. Raises `ValueError` if that is not what it takes."""
        try:
            blame = entry.get("blame") or {}
            line = cls(
                id=entry["id"],
                status=entry.get("status", "new"),
                kind=entry["evidence"]["symptom"]["kind"],
                signature=entry["signatures"][0],
                title=entry["title"],
                culprit=blame.get("culprit"),
                note=entry.get("note", ""),
                upstream=entry.get("upstream", ""),
                merged_into=entry.get("merged_into", ""),
                part=part_of(blame.get("culprit", ""), blame.get("file", "")),
                harm=Harm.of(entry),
                releases=releases(entry),
            )
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(error) from None
        *texts, _, _ = line._replace(culprit=line.culprit or "")
        is_text = all(isinstance(field, str) for field in (*texts, *line.releases))
        if not (is_text and line.status in get_args(Status) and line.kind in get_args(Kind)):
            raise ValueError(line)
        return line

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"harm": str(self.harm)}


# For `list --sort`. `Status` has `new` first, and those are read part by part.
ORDERS: dict[str, Callable[[Headline], Any]] = {
    "status": lambda line: (
        get_args(Status).index(line.status),
        line.part * (line.status == "new"),
        line.harm,
    ),
    "harm": lambda line: line.harm,
    "step": lambda line: (not line.culprit, (line.culprit or "").lower(), line.harm),
    "release": lambda line: (not line.releases, line.releases[:1], line.harm),
}


def short_releases(releases: Iterable[str]) -> str:
    return " ".join(re.sub(r"\.0(\.post\d+)?$", "", each) for each in releases)


def headlines_table(lines: Iterable[Headline]) -> Table:
    rows = [
        [
            e.status,
            Code(e.id),
            str(e.harm),
            short_releases(e.releases) or "-",
            e.culprit or "-",
            Code(e.title),
        ]
        for e in lines
    ]
    return Table(["Status", "ID", "Harm", "Releases", "Culprit", "Title"], rows)
