"""What makes two failures one bug, and what to call it."""

import re
from collections import defaultdict
from collections.abc import Iterable

from generators.case import Case
from generators.frozen import short_hash
from generators.ops import elementwise
from generators.programs.kernel.staging import MAX_THREADS
from oracles.outcome import Symptom, fault_class

# A second signature, for the many ways to fail on such a tensor.
UNKNOWN_SHAPE = "an operator is given a tensor whose shape is computed at run time"

_SLUG_WORDS = 7
_TITLE_PROGRAM_LIMIT = 100
# Fusion only changes what the others are given, and Fallback takes whatever they leave.
_SAY_LITTLE = ("pass FuseOps", "dlight Fallback")
# In lower case and without underscores: the importer's name for an operator, and ours.
_SAME_OPERATOR = {
    "cast": "astype",
    "div": "divide",
    "gather": "take",
    "gemm": "matmul",
    "linear": "matmul",
    "mul": "multiply",
    "neg": "negative",
    "pow": "power",
    "slice": "stridedslice",
    "sub": "subtract",
    "transpose": "permutedims",
    "averagepool": "avgpool",
}


def signature(symptom: Symptom, reduced: Case, culprit: str, fix: str) -> str:
    """A symptom with a place or a message of TVM's is enough. A silent one needs a subject."""
    if not symptom.silent:
        return str(symptom)
    if fix:
        return cured_by(symptom, fix)
    return f"{symptom.fault_class} [{_subject(symptom, reduced, culprit)}]"


def cured_by(symptom: Symptom, fix: str) -> str:
    """What the same operators still get wrong with the fix in place is another bug."""
    return f"{symptom.fault_class} [{repaired_by(fix)}]"


def repaired_by(fix: str) -> str:
    """A second signature, for all that one of our fixes cures, however it shows."""
    return f"repaired by the {fix} fix"


class Suspects:
    """Guesses, from a silent failure's operators and rules alone, which known bug it is."""

    def __init__(self, signatures: Iterable[str]) -> None:
        self._by_class: defaultdict[str, list[tuple[set[str], str]]] = defaultdict(list)
        for known in sorted(signatures):
            if match := re.fullmatch(r"(.*) \[(?:fused )?(.*)\]", known):
                self._by_class[match[1]].append((set(match[2].split(", ")), known))

    def among(self, symptom: str, operators: Iterable[str], rules: Iterable[str]) -> str | None:
        present = {name for op in operators for name in (op, _levelled(op))}
        present |= {f"dlight {rule}" for rule in rules}
        known = self._by_class.get(fault_class(symptom), ())
        return next((signature for needed, signature in known if needed <= present), None)


def _subject(symptom: Symptom, reduced: Case, culprit: str) -> str:
    # Reduction takes out every 0 that it can, so one that is left is the trigger.
    if symptom.kind != "wrong-result" and any(0 in tensor.shape for tensor in reduced.inputs):
        return "an empty tensor"
    # A rule or a pass treats many operators alike.
    if culprit.startswith(("dlight ", "pass ")) and culprit not in _SAY_LITTLE:
        return culprit
    program = reduced.program
    if program.is_operator_graph:
        operators = set(map(_levelled, program.operators()))
        # Where it takes a fused elementwise operator, any of many will do.
        if operators & _ELEMENTWISE and (anchors := operators - _ELEMENTWISE):
            return f"fused {', '.join(sorted(anchors))}"
        # Reduction has tried smaller tensors, and an elementwise operator takes any.
        is_large = operators <= _ELEMENTWISE and any(t.size > MAX_THREADS for t in reduced.inputs)
        return ", ".join(sorted(operators)) + " over several blocks" * is_large
    return program.subject(symptom.kind == "wrong-result") or program.type


def _levelled(operator: str) -> str:
    name = re.sub(r"^reduce|\dd|_", "", operator.lower())
    return _SAME_OPERATOR.get(name, name)


_ELEMENTWISE = {_levelled(row.name) for row in elementwise.ROWS}


def title(symptom: Symptom, case: Case, culprit: str = "") -> str:
    """What broke, where, on what."""
    is_named = culprit.startswith("dlight ") or not symptom.place
    place = culprit if culprit and is_named else symptom.place
    program = case.describe()
    if len(program) > _TITLE_PROGRAM_LIMIT:
        program = f"{program[:_TITLE_PROGRAM_LIMIT]}…"
    return f"{symptom.but(place=place)}, on {program}"


def entry_id(signature: str) -> str:
    words = re.findall(
        r"[a-z][a-z0-9]+", re.sub(r"\.cc\b|\b(in|DTYPE|check)\b", " ", signature).lower()
    )
    return "-".join([*list(dict.fromkeys(words))[:_SLUG_WORDS], short_hash(signature)])
