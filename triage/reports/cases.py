"""A case as a person reads it."""

import difflib

import numpy as np

from generators import emit
from generators.case import Case
from generators.inputs import Input
from triage.reports.document import Block, Code, Listing, Table, paragraph

_VALUES_SHOWN = 8
_MOST_LINES = 200
_LONGEST_LINE = 400


def program_text(case: Case) -> str:
    """The program and how it is compiled. To read: `repro.py` is the one to run."""
    stages = emit.stages(case)
    if text := case.program.original_text():
        return f"{text.strip()}\n\n# target: {case.build.target}\n{stages.compile}"
    model = ""
    if case.uses_importer:
        import onnx

        proto = case.program.onnx_model(case.inputs, case.build.opset)
        assert proto is not None
        lines = onnx.printer.to_text(proto).splitlines()
        model = "".join(f"# {line}\n" for line in ["The ONNX model:", *lines])
    return f"{model}{stages.define}\n{stages.compile}"


def program_blocks(case: Case) -> list[Block]:
    rows = [[Code(t.name), Code(t), Code(_values(t))] for t in case.inputs]
    return [
        Listing(abridged(program_text(case)), "python"),
        Table(["Input", "Type", "Values"], rows),
        *(paragraph("It runs again with ", Code(sizes), ".") for sizes in case.reruns),
        *(paragraph("It runs again on other values.") for _ in case.refills[:1]),
        *(paragraph("Its launches are checked with ", Code(s), ".") for s in case.dry_runs),
    ]


def difference_blocks(failing: Case, passing: Case) -> list[Block]:
    def lines(case: Case) -> list[str]:
        inputs = [f"# {tensor.name}: {tensor} = {_values(tensor)}" for tensor in case.inputs]
        reruns = [f"# run again with {sizes}" for sizes in case.reruns]
        return [*program_text(case).splitlines(), *inputs, *reruns]

    diff = list(difflib.unified_diff(lines(failing), lines(passing), n=0, lineterm=""))
    changes = "\n".join(line for line in diff[2:] if not line.startswith("@@"))
    return [paragraph(Code(passing.describe()), " passes."), Listing(abridged(changes), "diff")]


def abridged(text: str) -> str:
    """Keeps both ends, since a traceback's point is its last lines."""
    lines = [line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in text.split("\n")]
    if (extra := len(lines) - _MOST_LINES) > 0:
        lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = [f"… {extra} lines left out …"]
    return "\n".join(lines)


def _values(tensor: Input) -> str:
    flat = tensor.array().ravel()
    with np.errstate(invalid="ignore"):
        if flat.size > 1 and (flat == flat[0]).all():
            return f"all {flat[0]!s}"
    return f"[{', '.join(map(str, flat[:_VALUES_SHOWN]))}{', …' * (flat.size > _VALUES_SHOWN)}]"
