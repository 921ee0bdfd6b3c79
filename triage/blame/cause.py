"""What makes two failures one bug. It is a value with fields, and its text is only for people."""

import re
from collections.abc import Hashable

from generators.case import Case
from generators.frozen import Frozen, short_hash
from oracles.outcome import Symptom
from oracles.verdicts import essence
from triage.blame import steps
from triage.blame.steps import Diagnosis

_SLUG_WORDS = 7
_TITLE_PROGRAM_LIMIT = 100
# Each operator has code of its own there.
_BY_OPERATOR = (steps.IMPORTER, steps.TORCH_IMPORTER, steps.LEGALISATION)


class Cause(Frozen):
    # A message of TVM's or NVRTC's, or the class of a silent fault.
    symptom: str
    silent: bool
    # The evidence, strongest first. The patch or build without which the case passes:
    change: str = ""
    # The one of our fixes that mends it, or the witness that sees it.
    fix: str = ""
    witness: str = ""
    # Of the reduced case.
    step: str = steps.UNKNOWN
    operator: str = ""

    @property
    def identity(self) -> Hashable:
        """Equal for two failures of one bug."""
        if self.change:
            # A change has few bugs, so each can show in many ways and on many operators.
            return "change", self.step, self._own_code, "" if self.silent else self.symptom
        return self.fix or self.witness or self.likeness

    @property
    def likeness(self) -> tuple[str, str, str]:
        # ONNX and Relax spell one operator in two ways.
        operator = self.operator.lower().replace("_", "")
        return self.step, operator, essence(self.symptom) if self.silent else self.symptom

    @property
    def _own_code(self) -> str:
        return self.operator * (self.step in _BY_OPERATOR)

    def __str__(self) -> str:
        if self.fix or self.witness:
            return f"{self.symptom} [{self.fix or self.witness}]"
        operator = self._own_code if self.change else self.operator
        place = f"{self.step} of {operator}" if operator else self.step
        return f"{self.symptom} [{place}{self.change and '; made by '}{self.change}]"


def cause_of(symptom: Symptom, reduced: Case, diagnosis: Diagnosis, **evidence: str) -> Cause:
    step = diagnosis.step
    # ptxas sees only the PTX, whichever program led there.
    part = ", ".join(diagnosis.needs) if step.name == steps.PTXAS else step.part
    return Cause(
        symptom=symptom.fault_class,
        silent=symptom.silent,
        step=step.name,
        operator=part or operators_of(reduced),
        **evidence,
    )


def operators_of(reduced: Case) -> str:
    """An operator is the same code in one dimension as in three."""
    return ", ".join(sorted({re.sub(r"\dd", "", name) for name in reduced.program.traits()}))


def title(symptom: Symptom, case: Case, step: str = steps.UNKNOWN) -> str:
    """What broke, where, on what."""
    is_named = step != steps.UNKNOWN and (step.startswith("dlight ") or not symptom.place)
    program = case.describe()
    if len(program) > _TITLE_PROGRAM_LIMIT:
        program = f"{program[:_TITLE_PROGRAM_LIMIT]}…"
    return f"{symptom.but(place=step if is_named else symptom.place)}, on {program}"


def entry_id(signature: str) -> str:
    words = re.findall(
        r"[a-z][a-z0-9]+", re.sub(r"\.cc\b|\b(in|DTYPE|check)\b", " ", signature).lower()
    )
    return "-".join([*list(dict.fromkeys(words))[:_SLUG_WORDS], short_hash(signature)])
