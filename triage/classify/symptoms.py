"""From what TVM raised to a verdict and a symptom."""

import re
import textwrap
from pathlib import PurePosixPath

from oracles.outcome import Outcome, Symptom
from oracles.verdicts import Stage
from triage.classify.authorship import TVMS, Authorship
from triage.classify.refusals import is_refusal
from triage.classify.tracebacks import Frame, Raised, scrub

OUT_OF_MEMORY = "MemoryError|bad_alloc|out of memory|OUT_OF_MEMORY|Cannot allocate memory"
_MESSAGE_LIMIT = 140
_EVIDENCE_LIMIT = 4000

_DTYPE = r"\b(?:u?int\d+|b?float\d+(?:_e\d\w+)?|bool)(?:x\d+)?\b"
# In order. Each takes out something that differs between two cases of one bug.
_NORMALISE = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        # What follows the first line is a dump of the IR.
        (r"\n.*", ""),
        # A failed check's explanation outlasts its condition. Without one, the condition serves.
        (
            r"^Check failed: .+?(?: \([^:]* vs\. [^:]*\) | is false):[ :]*(?=.*[a-z]{2} [a-z]{2})",
            "",
        ),
        (r"^Check failed: (.+?)(?: \([^:]* vs\. .*| is false.*)", r"check \1"),
        # The function is named after the operators in it.
        (
            r"\b(function|block|[Bb]uffer|[Vv]ar(?:iable)?) (?!body|argument|designator)"
            r"\w+(?= not| is| has|$)",
            r"\1 _",
        ),
        (r"(?<=^In PrimFunc )\w+(?= variables)", "main"),
        (r"(?<=^PrimExpr ).+(?= has )", "_"),
        # Most models leave their nodes unnamed.
        (r"(?<=^Node ).+(?= cannot handle)", ""),
        # Whichever kind of expression was not a constant.
        (r"'[A-Z]\w+' object(?= has no attribute 'value')", "an expression"),
        # A printed operator, apart from other IR so that the words between the two stay.
        (r"\bir\.Op\(.*?support_level=\d+\)", "_"),
        # A printed target.
        (r"\{.*\}", "_"),
        # Printed IR, however deeply it nests.
        (r"\b(?:ir|relax|tirx|R|T|I)\.[\w.]+[(\[].*[)\]]", "_"),
        # What is left of arithmetic on a symbolic extent.
        (r"(?:\(*\b[a-z]\)* [-+*/%]+ )+_", "_"),
        (r"\"[^\"]*\"|`[^`]*`", "_"),
        (r"(?<=\s)[(\[][^a-zA-Z]*[)\]]", "_"),
        (r"\((?:\w+, ?)+\w*\)", "_"),
        (rf"T\.{_DTYPE}|{_DTYPE}", "DTYPE"),
        (r"\b0x[0-9a-f]+\b", "N"),
        # Generated names: lv3, T_add, fused_exp_sum_kernel, v_ax0.
        (r"\b(?:(?:T|fused|v|cse)_\w+|\w+_kernel(?:_\d+)?|[a-z]{1,3}\d+(?:_\w+)?)\b", "_"),
        (r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?\b", "N"),
        # The first sentence says what is wrong; the rest, what this case had.
        (r"(?<=.{20})(?:\. |,? but |, while |, got |; ).*", ""),
        # A bracket that was opened before printed IR.
        (r"\(+_$", "_"),
        (r"\s+", " "),
    )
]
# Python that only hands calls on: the place of a failure is whoever called it.
_PLUMBING = re.compile(
    r"tvm/(s_tir/schedule/|ir/|runtime/|script/|driver/|te/|tirx/(expr|op|build|stmt|buffer)\b"
    r"|relax/(block_builder|vm_build|pipeline|expr|utils|op/|backend/cuda/pipeline)"
    r"|s_tir/(pipeline|dlight/base/transform))"
)
# Of a table in a message, which would leave no room for what it says.
_PADDING = re.compile(r"([ -])\1{80,}")
_ERROR_LINE = re.compile(r"(?:error|fatal)\s*(?:#[\w-]+)?\s*: (.*)")


def normalise(message: str) -> str:
    message = message.strip()
    for pattern, replacement in _NORMALISE:
        message = pattern.sub(replacement, message)
    message = textwrap.shorten(message, _MESSAGE_LIMIT, placeholder="").strip(" .:!")
    # It goes on after a colon, so a capital that only starts the sentence goes.
    return re.sub(r"^[A-Z](?=[a-z]*\b)", lambda first: first[0].lower(), message)


def from_raised(raised: Raised, stage: Stage, authorship: Authorship = TVMS) -> Outcome:
    evidence = {
        "message": _PADDING.sub(r"\1", f"{raised.type}: {raised.message}")[:_EVIDENCE_LIMIT],
        "traceback": _PADDING.sub(r"\1", raised.text())[: 4 * _EVIDENCE_LIMIT],
    }
    if re.search(OUT_OF_MEMORY, evidence["message"]):
        return Outcome(verdict="inconclusive", **evidence)
    if is_refusal(raised, stage, authorship):
        return Outcome(verdict="unsupported", **evidence)
    if raised.raised_by == "case" and raised.type == "AssertionError":
        symptom = Symptom(kind="wrong-result", stage=stage, message=normalise(raised.message))
    elif raised.raised_by in ("case", "ours") and not raised.type.startswith("SIG"):
        return Outcome(verdict="harness-error", **evidence)
    else:
        place = _place(raised)
        # A signal with no backtrace says no more than a wrong result does.
        silent = raised.type.startswith("SIG") and not place and not raised.message
        symptom = Symptom(
            kind="crash", stage=stage, place=place, message=_message(raised), silent=silent
        )
    return Outcome(verdict="finding", symptom=symptom, **evidence)


def from_our_error(error: Exception) -> Outcome:
    return Outcome(verdict="harness-error", message=repr(error), traceback=Raised.of(error).text())


def from_compiler_log(log: str) -> Outcome:
    found = _ERROR_LINE.search(log)
    message = found[1] if found else log
    # The quoted function or operator is the bug; quoted variables and types are the case's.
    message = re.sub(r'(function|operator|identifier) "([\w:]*[^"\d]{2,}|\W+)"', r"\1 \2", message)
    message = re.sub(r"'[^']*'", "_", message)
    symptom = Symptom(kind="invalid-cuda", stage="compile", message=normalise(message))
    return Outcome(verdict="finding", symptom=symptom, message=scrub(log)[:_EVIDENCE_LIMIT])


def _message(raised: Raised) -> str:
    message = raised.message
    if raised.type == "ScheduleError":
        # The explanation comes after a listing of the whole function.
        primitive = re.search(r"primitive '(\w+)'", message)
        why = message.rpartition("Error message: ")[2]
        message = f"{primitive[1]}: {why}" if primitive else why
    if message.startswith("TIRx schedule dispatch failed"):
        # A table follows, in which one of the implementations has a traceback.
        message = ["", *re.findall(r"\| [\w.]*Error: ([^|]*)", message)][-1] or message
        message = re.sub(r" at <root>.*", "", message)
    if raised.type in ("InternalError", "RuntimeError", "TVMError", "ScheduleError"):
        return normalise(message)
    python = [frame for frame in raised.frames if frame.owner in ("tvm", "patch")]
    if not message and python and not raised.type.startswith("SIG"):
        # A bare assert is told from its neighbours by its own text.
        return python[-1].code[:_MESSAGE_LIMIT] or raised.type
    return f"{raised.type}: {normalise(message)}".strip(": ")


def _place(raised: Raised) -> str:
    frames = [frame for frame in raised.frames if frame.owner == "tvm"]
    python = [f for f in frames if f.function.isidentifier() and not f.is_native]
    python = [f for f in python if not _PLUMBING.search(f.file)]
    rule = next((f for f in reversed(python) if "/dlight/gpu/" in f.file), None)
    innermost = frames[-1] if frames else None
    if rule and innermost and (innermost.is_native or _PLUMBING.search(innermost.file)):
        return f"dlight {_stem(rule)}"
    if innermost and innermost.is_native:
        # A header's helper, or a check that explains nothing, fails on behalf of its caller.
        is_helper = innermost.file.endswith(".h") or _message(raised).startswith("check ")
        if not (is_helper and python):
            return PurePosixPath(innermost.file).name
    if not python:
        return ""
    last = python[-1]
    return f"{'dlight ' * ('/dlight/' in last.file)}{_stem(last)}.{last.function}"


def _stem(frame: Frame) -> str:
    return PurePosixPath(frame.file).stem
