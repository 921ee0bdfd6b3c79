"""What has changed in TVM since the previous run."""

from triage.corpus.runs import Since
from triage.reports.document import Code, Table, counted


def since_line(since: Since) -> str:
    counts = (
        f"{len(since.broken):,} of {counted(since.passes_tried, 'passing case')} broken, "
        f"{counted(len(since.mended), 'bug')} mended"
    )
    return f"{since.started}, on TVM {since.tvm}: {since.remark or counts}"


def since_tables(since: Since) -> dict[str, Table]:
    newly_first = sorted(since.unneeded_fixes, key=lambda name: name not in since.newly_unneeded)
    return {
        "Broken since the previous run": Table(
            ["Its case", "Now"], [[str(row.case), Code(row.title)] for row in since.broken]
        ),
        "Mended since the previous run": Table(
            ["ID", "Title"], [[Code(row.id), Code(row.title)] for row in since.mended]
        ),
        "Our fixes that this TVM no longer needs": Table(
            ["Fix", "Since"],
            [
                [Code(name), "this run" if name in since.newly_unneeded else "earlier"]
                for name in newly_first
            ],
        ),
    }
