"""From a device's fault or an oracle's judgement to an outcome."""

from collections.abc import Sequence
from typing import Any

from oracles.outcome import Access, Outcome, Symptom
from oracles.reference.oracle import DROPS_NAN, Judgement
from oracles.simulator.faults import Fault


def from_fault(fault: Fault, cuda_sources: Sequence[str]) -> Outcome:
    sources = [text for text in cuda_sources if fault.kernel in text]
    lines = sources[0].splitlines() if sources else []
    is_known = fault.line is not None and 0 < fault.line <= len(lines)
    access = Access(
        kernel=fault.kernel,
        block=fault.block,
        thread=fault.thread,
        address=fault.address,
        instruction=fault.instruction,
        cuda_line=lines[(fault.line or 0) - 1].strip()[:400] if is_known else "",
    )
    symptom = Symptom(kind=fault.kind, stage="run", message=fault.what, silent=True)
    if fault.what.startswith("null pointer"):
        # Only an empty tensor has no address, so this fault names its own cause.
        symptom = symptom.but(message="null pointer access to an empty tensor", silent=False)
    return Outcome(verdict="finding", symptom=symptom, message=str(fault), access=access)


def from_judgements(judgements: Sequence[Judgement], checks: Sequence[str]) -> Outcome:
    """One for each run, up to the first mismatch. `checks` were made where there are no values."""
    last = judgements[-1]
    judged: dict[str, Any] = {
        "judged_by": tuple(dict.fromkeys(name for each in judgements for name in each.by)),
        "compared": sum(each.compared for each in judgements),
    }
    if mismatch := last.mismatch:
        degree = "imprecise" if mismatch.is_slight else "wrong"
        what = DROPS_NAN if last.drops_nan else f"{degree} {mismatch.what}"
        silent = not last.drops_nan
        symptom = Symptom(kind="wrong-result", stage="compare", message=what, silent=silent)
        judged |= {"mismatch": mismatch, "message": mismatch.summary}
        return Outcome(verdict="finding", symptom=symptom, **judged)
    if doubt := next((each.doubt for each in judgements if each.doubt), ""):
        return Outcome(verdict="inconclusive", message=doubt, **judged)
    return Outcome(verdict="pass", checks=tuple(checks), **judged)
