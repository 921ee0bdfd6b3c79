"""A bug of ptxas as a script with no TVM in it: the kernels, and the driver calls that run them."""

from collections.abc import Iterator

import numpy as np

from generators.case import Case
from oracles.compare import Expected
from oracles.reference import ORACLES
from oracles.reference.bounded import Said, roundoff_of, unfollowed
from oracles.reference.oracle import Aids
from triage.corpus.entry import Entry
from triage.reports.literals import CHECK, Literals
from triage.reports.recording import Recording
from triage.reports.repro import TEMPLATES

SCRIPT_FILE, KERNELS_FILE, ARRAYS_FILE = "cuda_repro.py", "kernels.cu", "cuda_arrays.npz"


def attachments(entry: Entry, recording: Recording) -> dict[str, str | bytes]:
    """Nothing where no output comes straight from the card, as with sub-byte data."""
    literals = Literals()
    statements = [*_statements(entry.case, recording, literals)]
    if not any(each.startswith("check(") for each in statements):
        return {}
    archive = {ARRAYS_FILE: literals.archive()} if literals.stored else {}
    text = TEMPLATES.get_template("cuda_repro.py.jinja").render(
        entry=entry,
        options=[each for each in recording.options if not each.startswith(("-I", "--gpu-arch"))],
        statements=statements,
        needs_ml_dtypes=any("ml_dtypes." in each for each in statements),
        check=CHECK.strip(),
        kernels_file=KERNELS_FILE,
        arrays_file=ARRAYS_FILE * bool(archive),
    )
    return {SCRIPT_FILE: text, KERNELS_FILE: recording.source, **archive}


def _statements(case: Case, recording: Recording, literals: Literals) -> Iterator[str]:
    inputs = {array.tobytes(): array for feed in case.feeds() for array in feed.values()}
    outputs = [*_bounded_outputs(case, recording)]
    for name, arguments, data in recording.calls:
        listed = ", ".join(map(repr, arguments))
        if name == "upload":
            array = inputs.get(data, np.frombuffer(data, "uint8"))
            yield f"upload({listed}, {literals.array(array)})"
        elif name != "download":
            yield f"{name}({listed})"
        # The host also reads what is no output, such as a shape.
        elif outputs and outputs[0][0].tobytes() == data:
            output, expected = outputs.pop(0)
            actual = f"download({listed}, {output.shape}, {literals.dtype(output)})"
            yield f"check([{actual}], [({literals.expected(expected)})])"


def _bounded_outputs(case: Case, recording: Recording) -> Iterator[tuple[np.ndarray, Expected]]:
    bounds = ORACLES[case.program.oracle].bounds
    for feed, outputs in zip(case.feeds(), recording.outputs, strict=True):
        simulated = Said((), [*map(Expected.of, outputs)], roundoff_of(case))
        expected = bounds(case, feed, True, Aids()) or unfollowed(simulated, feed)
        yield from (pair for pair in zip(outputs, expected, strict=True) if pair[0].size)
