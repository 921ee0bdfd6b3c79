"""All that is known of one entry. `show`, the page and the issue are made of these parts."""

from collections.abc import Callable

from oracles.outcome import DEVICE_LABELS, DEVICE_WORDS
from triage.blame.needs import not_needed
from triage.classify.visibility import visibility
from triage.corpus.entry import Entry
from triage.reports.blamed import blame_blocks, excerpt_blocks
from triage.reports.cases import abridged, difference_blocks, program_blocks
from triage.reports.document import (
    Block,
    Code,
    Listing,
    Table,
    fields,
    link,
    paragraph,
    section,
)
from triage.reports.harm import is_release


def entry_blocks(entry: Entry) -> list[Block]:
    hidden, needed = visibility(entry.evidence), changes_needed(entry)
    return [
        *ptxas_notice(entry),
        *regression_notice(entry),
        fields(
            {
                "ID": Code(entry.id),
                "Status": entry.status,
                "Note": entry.note,
                "Met in": ", ".join(entry.met_in),
                "Resembles": Code(entry.resembles),
                "Upstream": link(entry.upstream),
                "Seen": f"with TVM {entry.evidence.tvm} on {DEVICE_WORDS[entry.found_with.device]}",
                "Needs": needed and f"{needed}, not stock TVM",
                "Flaky": flakiness(entry),
                "Only on": ", ".join(entry.needed_architectures),
                "Shown by": hidden and (hidden.tool or "only the simulator"),
                "Signature": Code("; ".join(entry.signatures)),
            }
        ),
        *section("What happened", *evidence_blocks(entry)),
        *section("Program", *_if_printable(lambda: program_blocks(entry.case))),
        *nearest_pass_section(entry),
        *blame_section(entry),
        *outcomes_section(entry),
        *traceback_section(entry),
    ]


def ptxas_notice(entry: Entry) -> list[Block]:
    said = (
        "This is a bug in NVIDIA's ptxas, and not in TVM. The simulator runs the same PTX "
        "correctly, and so does the card when ptxas is given -O0."
    )
    return [paragraph(said)] if entry.is_of_ptxas else []


def regression_notice(entry: Entry) -> list[Block]:
    if not entry.change:
        return []
    before = entry.baseline
    baseline = f"the baseline, TVM {before.tvm}," if before else "the baseline,"
    does = "passes" if before and before.verdict == "pass" else "does not fail"
    said = f"This is a regression: the change made it. On {baseline} the case {does}."
    return [paragraph(f"{said} It fails with {entry.change}.")]


def changes_needed(entry: Entry) -> str:
    """To a release of TVM, for the bug to show."""
    tvm = entry.evidence.tvm
    build = [] if is_release(tvm) else [f"the changed TVM {tvm}"]
    return " and ".join(build + [additions(entry)] * (not entry.shows_on_stock))


def additions(entry: Entry) -> str:
    """What had been done to TVM when the bug was found."""
    setup = entry.found_with
    patches = [f"the patch {patch.name}" for patch in setup.patches]
    return " and ".join(["tvm-fuzz's fixes"] * setup.fixes + patches) or "a setup not recorded"


def flakiness(entry: Entry) -> str | None:
    return None if entry.flaky_rate is None else f"fails in {entry.flaky_rate:.0%} of tries"


def evidence_blocks(entry: Entry) -> list[Block]:
    evidence = entry.evidence
    blocks: list[Block] = [Listing(abridged(evidence.message or str(entry.symptom)))]
    if mismatch := evidence.mismatch:
        rows = [[Code(list(d.index)), Code(d.expected), Code(d.actual)] for d in mismatch.first]
        blocks.append(Table([f"Element of output {mismatch.output}", "Expected", "Actual"], rows))
    if access := evidence.access:
        where = {
            "Kernel": access.kernel,
            "Block": access.block,
            "Thread": access.thread,
            "Address": access.address,
            "PTX": access.instruction,
            "CUDA line": access.cuda_line,
        }
        blocks.append(fields({name: Code(value or "") for name, value in where.items()}))
    return blocks


def nearest_pass_section(entry: Entry) -> list[Block]:
    if (passing := entry.nearest_pass) is None or passing.is_same_program(entry.case):
        return []
    blocks = _if_printable(lambda: difference_blocks(entry.case, passing))
    return section("Nearest case that passes", *blocks)


def blame_section(entry: Entry) -> list[Block]:
    if entry.blame is None:
        return []
    needs = {
        "Needs": "; ".join(entry.needs),
        "Does not need": "; ".join(not_needed(entry.case)) if entry.cause else "",
    }
    return [
        *section("Blame", *blame_blocks(entry), fields(needs)),
        *section("The step that went wrong", *excerpt_blocks(entry.blame.excerpt)),
    ]


def outcomes_section(entry: Entry) -> list[Block]:
    rows = [
        [
            seen.tvm,
            ", ".join(["fixes"] * seen.fixes + [*seen.patches])
            or ("stock" if is_release(seen.tvm) else "no fixes"),
            DEVICE_LABELS[seen.device],
            "this bug"
            if entry.symptom.is_like(seen.symptom)
            else Code(seen.symptom) or seen.verdict,
        ]
        for seen in entry.outcomes
    ]
    return section("Recorded outcomes", Table(["TVM", "With", "Device", "Outcome"], rows))


def traceback_section(entry: Entry) -> list[Block]:
    return section("Traceback", Listing(abridged(entry.evidence.traceback)))


def _if_printable(make: Callable[[], list[Block]]) -> list[Block]:
    """A case edited by hand can fit the schema and mean nothing. It must not cost the report."""
    try:
        return make()
    except Exception as error:
        return [paragraph("This case cannot be printed: ", Code(repr(error)))]
