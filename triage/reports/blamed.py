"""What blame found, in words."""

from triage.blame.culprit import Blame
from triage.reports.document import Block, Code, Table, fields

_WORDS = {"same": "this bug", "pass": "passes"}


def blame_blocks(blame: Blame) -> list[Block]:
    levels = sorted({level for row in blame.matrix.values() for level in row})
    matrix = Table(
        ["Pipeline", *(f"opt_level {level}" for level in levels)],
        [
            [Code(pipeline), *(_cell(row.get(level, "")) for level in levels)]
            for pipeline, row in blame.matrix.items()
        ],
    )
    summary = {"Culprit": blame.culprit, "On llvm": _cell(blame.llvm)}
    summary |= {"On stock TVM": _cell(blame.stock), "Cured by our fix": Code(blame.fix)}
    return [fields(summary), *[matrix] * bool(matrix.rows)]


def releases_table(releases: dict[str, str]) -> Table:
    return Table(["Release", "Stock TVM"], [[name, _cell(seen)] for name, seen in releases.items()])


def _cell(outcome: str) -> str:
    is_symptom = ":" in outcome
    return Code(outcome) if is_symptom else _WORDS.get(outcome, outcome)
