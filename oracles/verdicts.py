"""The words that outcomes are sorted by. `list` needs them without the models that use them."""

import re
from typing import Literal, get_args

Kind = Literal[
    "crash", "invalid-cuda", "launch", "memory", "race", "wrong-result", "hang", "refusal"
]
Verdict = Literal["pass", "finding", "unsupported", "inconclusive", "harness-error"]
Stage = Literal["reference", "build", "compile", "run", "compare"]
# A run's cases take the quick route through the compilers. TVM's own has its real headers and JIT.
# A failure is "confirmed" once both have shown it.
Route = Literal["quick", "own", "confirmed"]

VERDICTS: tuple[Verdict, ...] = tuple(v for v in get_args(Verdict) if v != "harness-error")

_SAME_CLASS = re.compile(r" (read|write)(-write)?\b|(?<=uninitialised data) .*")
# NVRTC makes any value of an uninitialised register, a thread that writes another's result races
# with it, and any of a kernel's buffers can be the first that a bad index overruns.
_WAYS = (
    "wrong-result: (wrong|imprecise) values|memory: .*uninitialised data|race: global",
    "memory: .*out of bounds",
)


def fault_class(symptom: str) -> str:
    """Without what hangs on the order of a kernel's lines, such as a read before a write."""
    return _SAME_CLASS.sub("", symptom)


def essence(symptom: str) -> str:
    """One silent defect shows in several ways as its case changes."""
    return next((way for way in _WAYS if re.match(way, symptom)), fault_class(symptom))


def symptom_text(kind: str, place: str, message: str) -> str:
    return f"{kind}{place and ' in '}{place}: {message}"


def is_like(symptom: str, other: str, *, silent: bool) -> bool:
    return essence(symptom) == essence(other) if silent else symptom == other
