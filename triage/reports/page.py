"""A corpus, or a run with the entries that it met, as one HTML file that needs nothing else."""

import base64
import hashlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from oracles.verdicts import VERDICTS
from triage.corpus.entry import Entry
from triage.corpus.runs import FindingRow, Summary
from triage.corpus.store import Corpus
from triage.reports.chart import findings_over_time
from triage.reports.document import Block, Code, Table, counted, printable, section
from triage.reports.entries import entry_blocks
from triage.reports.harm import Harm
from triage.reports.listing import Headline, short_releases
from triage.reports.summary import change_blocks, duration, headline, overview

_FOLDER = Path(__file__).parent / "templates"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER),
    autoescape=True,
    finalize=lambda value: (
        printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
    ),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    "type": lambda value: type(value).__name__,
    "duration": duration,
    "number": "{:,}".format,
}
# In the order of the table. `untriaged` is the status `new`, on an entry that is not this run's.
_LABELS = ("regression", "new", "untriaged", "open", "fixed", "ignored", "duplicate")


class _Row(NamedTuple):
    id: str
    label: str
    kind: str
    culprit: str
    title: str
    hit: FindingRow | None
    details: list[Block]
    harm: Harm | None = None
    releases: str = ""

    @property
    def rank(self) -> int:
        return _LABELS.index(self.label)


def page_html(corpus: Corpus, summary: Summary | None = None) -> str:
    rows = _rows(corpus, summary)
    script = (_FOLDER / "page.js").read_text()
    return _TEMPLATES.get_template("page.html.jinja").render(
        title=headline(summary) if summary else f"{counted(len(rows), 'finding')} in the corpus",
        summary=summary,
        rows=rows,
        harms={harm: n for n, harm in enumerate(sorted({r.harm for r in rows if r.harm}))},
        labels=Counter(row.label for row in rows),
        damaged=corpus.damaged.values(),
        chart=summary and findings_over_time(summary),
        run=summary and _run_sections(summary),
        style=Markup((_FOLDER / "page.css").read_text()),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _rows(corpus: Corpus, summary: Summary | None) -> list[_Row]:
    hits = {row.id: row for row in summary.findings} if summary else {}
    shown = (each for each in corpus.entries.values() if not summary or each.id in hits)
    rows = [_row(entry, hits.get(entry.id), summary) for entry in shown]
    # A run's findings are listed even beside another corpus than its own.
    rows += [
        _Row(hit.id, _label(hit.status, hit, summary), hit.kind, "", hit.title, hit, [])
        for hit in hits.values()
        if hit.id not in corpus.entries
    ]
    return sorted(rows, key=_order)


def _order(row: _Row) -> tuple[object, ...]:
    """What is new is read part by part, and the rest commonest first."""
    hit = row.hit
    return (
        row.rank,
        hit.part if hit and hit.new else "",
        -hit.count if hit else 0,
        row.harm or (),
        row.id,
    )


def _row(entry: Entry, hit: FindingRow | None, summary: Summary | None) -> _Row:
    label, culprit = _label(entry.status, hit, summary), entry.blame.culprit if entry.blame else ""
    line, details = Headline.of(entry.model_dump()), entry_blocks(entry)
    releases = short_releases(line.releases)
    return _Row(
        entry.id, label, entry.kind, culprit, entry.title, hit, details, line.harm, releases
    )


def _label(status: str, hit: FindingRow | None, summary: Summary | None) -> str:
    if hit and hit.regression:
        return "regression"
    if hit and hit.new:
        return "new"
    return "untriaged" if summary and status == "new" else status


def _run_sections(summary: Summary) -> list[list[Block]]:
    verdicts = [*VERDICTS, *["harness-error"] * bool(summary.harness_errors)]
    families = [
        [Code(family), *(f"{counts.get(verdict, 0):,}" for verdict in verdicts)]
        for family, counts in summary.families.items()
    ]
    sections = [
        section("Setup and totals", *overview(summary)),
        change_blocks(summary),
        section("Verdicts by family", Table(["Family", *verdicts], families)),
    ]
    return [each for each in sections if each]
