"""An entry as a bug report for TVM's tracker."""

from pathlib import Path

from oracles.outcome import DEVICE_WORDS, SIMULATOR
from oracles.verdicts import Kind
from triage.blame.steps import kernels_in
from triage.classify.visibility import visibility
from triage.corpus.entry import Entry
from triage.errors import BadInput
from triage.files import read_text
from triage.reports import entries
from triage.reports.cuda_repro import ARRAYS_FILE, KERNELS_FILE, SCRIPT_FILE
from triage.reports.document import Block, Code, Listing, fields, link, paragraph, section
from triage.reports.markdown import to_markdown
from triage.reports.repro import Reproducer, architecture_remark, stored_prelude

_EXPECTED: dict[Kind, str] = {
    "crash": "TVM compiles and runs the program, or declines it with a clear error.",
    "invalid-cuda": "The CUDA source that TVM generates compiles.",
    "launch": "Every kernel launch is within the limits of the target.",
    "memory": "Kernels access only memory that is theirs, aligned and initialised.",
    "race": "The threads of a kernel synchronise before they use what others wrote.",
    "wrong-result": "The outputs match the reference.",
    "hang": "The program compiles and runs to its end.",
    "refusal": "TVM compiles and runs the program, as it did before the change.",
}
_WRAPS = (
    "The program passes with this Python, which wraps TVM's code where a patch would change it."
)


def issue_markdown(entry: Entry, folder: Path, fix: str = "") -> str:
    """`fix` is the code of our fix of it."""
    blocks = [
        paragraph(Code(entry.title)),
        *entries.ptxas_notice(entry),
        *entries.regression_notice(entry),
        *[paragraph(f"Cause: {entry.own_note}")] * bool(entry.own_note),
        *_not_on_stock(entry),
        *section("Expected behavior", paragraph(_EXPECTED[entry.kind])),
        *section("Actual behavior", *entries.evidence_blocks(entry), *_where_seen(entry)),
        *section("Environment", _environment(entry)),
        *section("Steps to reproduce", *(_cuda_steps(folder) or _steps(entry, folder))),
        *entries.nearest_pass_section(entry),
        *entries.blame_section(entry),
        *section("The idea of a fix", paragraph(_WRAPS), Listing(fix, "python")) * bool(fix),
        *entries.outcomes_section(entry),
        *entries.traceback_section(entry),
        paragraph("Found and reduced by tvm-fuzz, as ", Code(entry.id), "."),
    ]
    return to_markdown(blocks)


def _not_on_stock(entry: Entry) -> list[Block]:
    if entry.shows_on_stock:
        return []
    passes = any(
        seen.is_stock and (seen.tvm, seen.verdict) == (entry.evidence.tvm, "pass")
        for seen in entry.outcomes
    )
    why = (
        "Stock TVM passes this case, so the fault may lie there and not in TVM."
        if passes
        else "Without that, TVM does not get this far."
    )
    return [
        paragraph(f"This does not show on stock TVM. It needs {entries.additions(entry)}. {why}")
    ]


def _where_seen(entry: Entry) -> list[Block]:
    devices = {entry.found_with.device} | {
        seen.device for seen in entry.outcomes if seen.symptom == str(entry.symptom)
    }
    seen = f"Seen on {' and on '.join(DEVICE_WORDS[device] for device in sorted(devices))}"
    needs = architecture_remark(entry)
    if not entry.needs_a_device:
        return [paragraph(f"{seen}. It fails before any kernel runs. {needs}".strip())]
    if devices == {SIMULATOR}:
        seen += ", which runs the PTX of TVM's own CUDA source. It has not been seen on a real GPU"
    blocks: list[Block] = [paragraph(f"{seen}. {needs}".strip())]
    if (hidden := visibility(entry.evidence)) and hidden.tool:
        blocks += [
            paragraph("A GPU may hide this fault. To show it there, use compute-sanitizer:"),
            Listing(hidden.under("python repro.py"), "sh"),
            *[paragraph(hidden.remark)] * bool(hidden.remark),
        ]
    elif hidden:
        blocks.append(paragraph(hidden.advice("")))
    return blocks


def _environment(entry: Entry) -> Block:
    build, found = entry.case.build, entry.environment
    return fields(
        {
            "TVM": Code(entry.evidence.tvm),
            "Commit": Code(found.commit) if found else None,
            "NVRTC": Code(found.nvrtc) if found else None,
            "Changes to TVM": entries.changes_needed(entry) or "none needed",
            "Target": Code(build.target),
            "Device": DEVICE_WORDS[entry.found_with.device],
            "Card": Code(found.device) if found and found.card_arch else None,
            "Flaky": entries.flakiness(entry),
            "Met in": ", ".join(entry.met_in),
            "See also": link(entry.upstream),
        }
    )


def _cuda_steps(folder: Path) -> list[Block]:
    if not (script := folder / SCRIPT_FILE).exists():
        return []
    names = [name for name in (KERNELS_FILE, ARRAYS_FILE) if (folder / name).exists()]
    how = ["Save this as ", Code(SCRIPT_FILE), " and run it beside ", Code(", ".join(names)), "."]
    kernels = kernels_in([read_text(folder / KERNELS_FILE)])
    return [paragraph(*how), Listing(read_text(script), "python"), Listing(kernels, "cuda")]


def _steps(entry: Entry, folder: Path) -> list[Block]:
    prelude = stored_prelude(entry, folder)
    try:
        reproducer = Reproducer(entry, prelude)
    except Exception as error:
        raise BadInput(f"the case of {entry.id} cannot be made a script: {error!r}.") from None
    spans = ["Save this as ", Code("repro.py"), " and run it."]
    if reproducer.files:
        spans += [
            " It reads these files from the working folder: ",
            Code(", ".join(reproducer.files)),
            ".",
        ]
    return [paragraph(*spans), Listing(reproducer.minimal(), "python")]
