"""What blame found, in words."""

import difflib

from triage.blame.steps import Excerpt
from triage.corpus.entry import Entry
from triage.reports.cases import abridged
from triage.reports.document import Block, Code, Listing, Table, fields, paragraph

_WORDS = {"same": "this bug", "pass": "passes"}


def blame_blocks(entry: Entry) -> list[Block]:
    if (blame := entry.blame) is None:
        return []
    levels = sorted({level for row in blame.matrix.values() for level in row})
    matrix = Table(
        ["Pipeline", *(f"opt_level {level}" for level in levels)],
        [
            [Code(pipeline), *(_cell(row.get(level, "")) for level in levels)]
            for pipeline, row in blame.matrix.items()
        ],
    )
    summary = {"Culprit": blame.culprit, "File": Code(blame.file)}
    summary |= {"Function": Code(blame.function), "Why unknown": blame.doubt}
    summary |= {"On llvm": _cell(blame.llvm)}
    summary |= {"Made by": entry.change} if entry.change else {"On stock TVM": _cell(blame.stock)}
    summary |= {"Cured by our fix": Code(blame.fix)}
    summary |= {"Seen by our witness": Code(entry.cause.witness if entry.cause else "")}
    return [fields(summary), *[matrix] * bool(matrix.rows)]


def releases_table(releases: dict[str, str]) -> Table:
    return Table(["Release", "Stock TVM"], [[name, _cell(seen)] for name, seen in releases.items()])


def _cell(outcome: str) -> str:
    is_symptom = ":" in outcome
    return Code(outcome) if is_symptom else _WORDS.get(outcome, outcome)


def excerpt_blocks(excerpt: Excerpt | None) -> list[Block]:
    """Where there is IR on both sides of the step, the lines that differ are marked."""
    if excerpt is None:
        return []
    blocks: list[Block] = [paragraph("The step is ", Code(excerpt.call), ".")] * bool(excerpt.call)
    if not (excerpt.before and excerpt.after):
        side = "This enters it:" if excerpt.before else "It makes this:"
        blocks += [paragraph(side), Listing(abridged(excerpt.before or excerpt.after), "python")]
        cuda: list[Block] = [paragraph("It makes this:"), Listing(abridged(excerpt.cuda), "cuda")]
        return [*blocks, *cuda * bool(excerpt.cuda)]
    before, after = excerpt.before.splitlines(), excerpt.after.splitlines()
    diff = [*difflib.unified_diff(before, after, n=len(before), lineterm="")][3:]
    key = "Lines marked - enter it, and lines marked + take their place:"
    return [*blocks, paragraph(key), Listing(abridged("\n".join(diff or before)), "diff")]
