"""A refusal is a failure where the TVM before a change accepted the same program."""

import re

from oracles.outcome import Outcome, Symptom
from oracles.verdicts import Stage
from triage.classify.symptoms import normalise
from triage.classify.tracebacks import CASE_FILE

# By the piece of the case's own text that was running.
_STAGES: dict[str, Stage] = {"compile": "compile", "run": "run"}


def as_failure(outcome: Outcome) -> Outcome:
    """Any other outcome than `unsupported` stays as it is."""
    if outcome.verdict != "unsupported":
        return outcome
    piece = re.search(rf"{re.escape(CASE_FILE)} (\w+)", outcome.traceback)
    stage = _STAGES.get(piece[1] if piece else "", "build")
    words = re.sub(r"^\w+: ", "", outcome.message)
    symptom = Symptom(kind="refusal", stage=stage, message=normalise(words) or outcome.message)
    return outcome.but(verdict="finding", symptom=symptom)
