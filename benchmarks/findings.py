"""The shipped corpus as the Markdown of docs/findings.md.

python -m benchmarks.findings > docs/findings.md
"""

import re
from collections import Counter

from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus
from triage.reports.document import Code, Heading, Table, link, paragraph
from triage.reports.harm import SILENT_KINDS, Harm, needs
from triage.reports.markdown import to_markdown

FIRST = 20
WHERE = {
    "pass": "on CUDA alone",
    "same": "on llvm too",
    "unknown": "where llvm cannot run the program or fails in another way",
}
HEADER = ["ID", "Program", "What is wrong", "Culprit", "Function", "Fix or witness", "Needs"]
HEADER += ["0.25", "0.26", "Upstream"]
RELEASES = ("0.25.0.post1", "0.26.0")


def on_llvm(entry):
    """llvm is run through the same Relax passes. It cannot run a kernel that binds threads."""
    return entry.blame.llvm if entry.blame and entry.blame.llvm in ("pass", "same") else "unknown"


def is_cuda_only(entry):
    return on_llvm(entry) == "pass"


def on_release(entry, release):
    seen = entry.releases[release]
    return "other" if ":" in seen else seen


def row(entry):
    program = entry.title.rpartition(", on ")[2]
    cause = entry.own_note or Code(entry.symptom)
    upstream = link(entry.upstream) if entry.upstream else ""
    culprit = entry.blame.culprit if entry.blame else ""
    releases = [on_release(entry, release) for release in RELEASES]
    return [
        Code(re.search(r"\w+(-2)*$", entry.id)[0]),
        Code(program),
        cause,
        culprit,
        Code(entry.blame.function if entry.blame else ""),
        Code(entry.cause.fix) or (entry.cause.witness and f"witness {entry.cause.witness}"),
        ", ".join(needs(entry.model_dump())),
        *releases,
        upstream,
    ]


def page():
    entries = [e for e in Corpus(SHIPPED).entries.values() if e.status == "open"]
    entries.sort(key=lambda entry: Harm.of(entry.model_dump()))
    usual = sum(not needs(entry.model_dump()) for entry in entries)
    counts = Counter((is_cuda_only(entry), entry.kind in SILENT_KINDS) for entry in entries)
    blocks = [
        paragraph(
            f"Look up any of the {len(entries)} open bugs of the shipped corpus here, and read it "
            "in full by its ID, as in ",
            Code("tvm-fuzz show 5289fb"),
            f". Of these bugs, {counts[True, True] + counts[True, False]} are specific to CUDA: "
            "llvm, run through the same Relax passes, gets their programs right. "
            f"{counts[True, True] + counts[False, True]} bugs are silent, {counts[True, True]} of "
            "them on CUDA alone: they give a wrong result, a memory fault or a race, with no error "
            f"from TVM. {usual} bugs show under TVM's default "
            "pipeline, and the column Needs says what each of the others takes. "
            f"{sum(bool(e.cause.fix) for e in entries)} have a fix, and "
            f"{sum(bool(e.cause.witness) for e in entries)} have a witness.",
        ),
        paragraph(
            "The culprit is the first step of the compile that goes wrong. "
            "The columns 0.25 and 0.26 say what the "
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
    first, rest = entries[:FIRST], entries[FIRST:]
    blocks += [
        Heading("The twenty to fix first"),
        paragraph(
            "A real model is likeliest to meet these, as ",
            Code("tvm-fuzz list --sort harm"),
            " ranks it. The tables after this one hold the rest, each in the same order.",
        ),
        Table(HEADER, list(map(row, first))),
    ]
    for llvm, where in WHERE.items():
        for silent, what in (True, "Silent"), (False, "Crashes and refused launches or source"):
            chosen = [e for e in rest if (on_llvm(e), e.kind in SILENT_KINDS) == (llvm, silent)]
            if chosen:
                blocks += [Heading(f"{what}, {where}"), Table(HEADER, list(map(row, chosen)))]
    return "# Findings\n\n" + to_markdown(blocks)


if __name__ == "__main__":
    print(page(), end="")
