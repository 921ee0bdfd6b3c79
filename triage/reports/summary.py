"""What a run came to, with what needs attention first."""

from collections.abc import Mapping, Sequence

from triage.corpus.runs import FindingRow, Summary
from triage.reports.around import around_headline, around_tables
from triage.reports.document import Block, Code, Table, counted, fields, paragraph, section
from triage.reports.since import since_line, since_tables

# The rest of a long table is in summary.json and on the page.
_MOST_ROWS = 15


def headline(summary: Summary) -> str:
    problems = {
        "harness error": summary.harness_errors,
        "broken case": len(summary.since.broken) if summary.since else 0,
        "regression": sum(row.regression for row in summary.findings),
        "new finding": sum(row.new and not row.regression for row in summary.findings),
        "pending reduction": summary.pending,
    }
    found = ", ".join(counted(number, noun) for noun, number in problems.items() if number)
    ending = " (interrupted)" * summary.interrupted
    if summary.left_out:
        ending += f", with {counted(len(summary.left_out), 'family', 'families')} left out"
    if summary.around:
        return around_headline(summary, summary.around, found) + ending
    return f"{found or 'Nothing new'} in {counted(summary.cases, 'case')}{ending}"


def summary_blocks(summary: Summary) -> list[Block]:
    rows = summary.findings
    known = [row for row in rows if not (row.new or row.regression or row.status == "ignored")]
    new = [row for row in rows if row.new and not row.regression]
    known.sort(key=lambda row: -row.count)
    return [
        *section(headline(summary), *overview(summary)),
        *change_blocks(summary),
        *section("Regressions", _findings([row for row in rows if row.regression])),
        *(block for part in sorted({row.part for row in new}) for block in _new_in(part, new)),
        *section("Mended by the change", *_shortened(_by_symptom(summary.mended))),
        *section("Known findings", *_shortened(_findings(known))),
        *section("Failures that never repeated", *_shortened(_by_symptom(summary.unrepeated))),
        *section("Why cases were inconclusive", _by_symptom(summary.doubts, "Reason")),
    ]


def change_blocks(summary: Summary) -> list[Block]:
    """What the TVM under test, or a change to it, has done."""
    left_out = [[name, Code(why)] for name, why in summary.left_out.items()]
    tables = {"Families that do not work on this TVM": Table(["Family", "Why"], left_out)}
    tables |= around_tables(summary.around) if summary.around else {}
    tables |= since_tables(summary.since) if summary.since else {}
    return [block for title, rows in tables.items() for block in section(title, *_shortened(rows))]


def _new_in(part: str, new: Sequence[FindingRow]) -> list[Block]:
    rows = [row for row in new if row.part == part]
    return section(f"New findings{part and ' in '}{part}", _findings(rows))


def overview(summary: Summary) -> list[Block]:
    environment = summary.environment
    return [
        fields(
            {
                "TVM": Code(environment.tvm),
                "Baseline": Code(summary.baseline.tvm) if summary.baseline else None,
                "Previous run": since_line(summary.since) if summary.since else None,
                "Device": environment.device,
                "Fixes": str(len(environment.fixes) or "none"),
                "Patches": Code(", ".join(summary.patches)) or "none",
                "Seed": str(summary.seed),
                "Time": f"{duration(summary.elapsed_s)} ({duration(summary.cpu_s)} of CPU, "
                f"{duration(summary.reducing_s)} reducing)",
                "Verdicts": ", ".join(f"{n:,} {name}" for name, n in summary.verdicts.items()),
                "Quick route": counted(summary.quick, "case") if summary.quick else None,
                "Judged by": ", ".join(f"{name} {n:,}" for name, n in summary.judged_by.items()),
                "Warning": summary.cupy.warning,
            }
            | {
                name: f"{number:,}{remark}" if number else None
                for name, number, remark in (
                    ("Harness errors", summary.harness_errors, ", in tvm-fuzz or its environment"),
                    ("Pending", summary.pending, ", failures that still wait for triage"),
                    ("Ignored hits", summary.ignored_hits, ""),
                    (
                        "Untriaged entries",
                        summary.untriaged_entries,
                        ", which nobody has looked at",
                    ),
                )
            }
        )
    ]


def _by_symptom(counts: Mapping[str, int], what: str = "Symptom") -> Table:
    rows = [[f"{count:,}", Code(symptom)] for symptom, count in counts.items()]
    return Table(["Cases", what], rows)


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    parts = {"h": minutes // 60, "m": minutes % 60, "s": rest if minutes < 60 else 0}
    return "".join(f"{number}{unit}" for unit, number in parts.items() if number) or "0s"


def _findings(rows: Sequence[FindingRow]) -> Table:
    cells = [[f"{row.count:,}", Code(row.id), Code(row.title)] for row in rows]
    return Table(["Hits", "ID", "Title"], cells)


def _shortened(table: Table) -> list[Block]:
    if (more := len(table.rows) - _MOST_ROWS) <= 0:
        return [table]
    return [
        Table(table.header, table.rows[:_MOST_ROWS]),
        paragraph(f"And {more:,} more, in summary.json."),
    ]
