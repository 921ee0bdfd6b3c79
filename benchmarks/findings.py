"""The shipped corpus as the Markdown of docs/findings.md.

python -m benchmarks.findings > docs/findings.md
"""

import re
from collections import Counter

from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus
from triage.reports.document import Code, Heading, Table, link, paragraph
from triage.reports.markdown import to_markdown

SILENT = ("wrong-result", "memory", "race")
RELEASES = ("0.25.0.post1", "0.26.0")


def is_cuda_only(entry):
    """llvm gets it right, or it is a kernel, which only a GPU can run."""
    return bool(entry.blame) and entry.blame.llvm in ("pass", "not applicable")


def on_release(entry, release):
    seen = entry.releases[release]
    return "other" if ":" in seen else seen


def row(entry):
    program = entry.title.rpartition(", on ")[2]
    cause = entry.note or Code(entry.symptom)
    upstream = link(entry.upstream) if entry.upstream else ""
    culprit = entry.blame.culprit if entry.blame else ""
    releases = [on_release(entry, release) for release in RELEASES]
    return [
        Code(re.search(r"\w+(-2)*$", entry.id)[0]),
        Code(program),
        cause,
        culprit,
        *releases,
        upstream,
    ]


def page():
    entries = [e for e in Corpus(SHIPPED).entries.values() if e.status == "open"]
    counts = Counter((is_cuda_only(entry), entry.kind in SILENT) for entry in entries)
    blocks = [
        paragraph(
            f"Look up any of the {len(entries)} open bugs of the shipped corpus here, and read it "
            "in full by its ID, as in ",
            Code("tvm-fuzz show 5289fb"),
            f". Of these bugs, {counts[True, True] + counts[True, False]} are specific to CUDA, "
            f"and {counts[True, True]} of those are silent: they give a wrong result, a memory "
            "fault or a race, with no error from TVM.",
        ),
        paragraph(
            "The culprit is the part of TVM at fault. The columns 0.25 and 0.26 say what the "
            "program does on those releases. There, ",
            Code("same"),
            " means this bug, and ",
            Code("other"),
            " means another message or an earlier failure.",
        ),
        paragraph(
            "The notes on what is wrong are model-labelled. The upstream links come from a few "
            "searches of a stored copy of TVM's tracker, so a missing link does not prove that a "
            "bug is new. This page is written by ",
            Code("python -m benchmarks.findings"),
            ".",
        ),
    ]
    for cuda_only, where in (True, "on CUDA alone"), (False, "on llvm too"):
        for silent, what in (True, "Silent"), (False, "Crashes and refused launches or source"):
            chosen = [
                e for e in entries if (is_cuda_only(e), e.kind in SILENT) == (cuda_only, silent)
            ]
            header = ["ID", "Program", "What is wrong", "Culprit", "0.25", "0.26", "Upstream"]
            blocks += [Heading(f"{what}, {where}"), Table(header, list(map(row, chosen)))]
    return "# Findings\n\n" + to_markdown(blocks)


if __name__ == "__main__":
    print(page(), end="")
