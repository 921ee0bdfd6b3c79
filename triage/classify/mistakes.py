"""Tells a script's own error from a failure of TVM's."""

import ast
import re

from generators import syntax
from triage.classify.authorship import Authorship
from triage.classify.refusals import is_deliberate, is_refusal
from triage.classify.tracebacks import Raised

# TVM says that it was asked for what it does not have, or was called in the wrong way.
_MISUSE = re.compile(
    r"has no attribute|No module named|cannot import name|Mismatched (type|number)"
    r"|Did you forget to bind|NO_BINARY_FOR_GPU|Invalid config option|Unknown pre-built"
)
_MISSING = re.compile(
    r"(?:has no attribute|No module named|cannot import name|Invalid config option"
    r"|unexpected keyword argument) '([\w.]+)'"
)
_READS_TEXT = ("count", "endswith", "findall", "inspect_source", "script", "search", "startswith")


def is_authors(raised: Raised, is_in_a_step: bool) -> bool:
    """A step is an importer, a pass, a compile or a call. Before those, IR is only being made."""
    if raised.raised_by not in ("tvm", "patch"):
        # NVRTC's refusal comes through our own code.
        return "NVRTC" not in raised.message
    is_of_a_module = "has no attribute" not in raised.message or "module '" in raised.message
    if _MISUSE.search(raised.message) and is_of_a_module:
        return not is_in_a_step or "Mismatched" not in raised.message
    if is_in_a_step or raised.type in ("InternalError", "ScheduleError"):
        return False
    in_parser = ["/script/" in frame.file for frame in raised.frames if frame.owner == "tvm"]
    if is_refusal(raised, "build", Authorship(is_users=True)) and not any(in_parser[-1:]):
        return False
    return is_deliberate(raised) or any(in_parser)


def moved_name(raised: Raised, source: str) -> str:
    """What our own text has asked for, and this TVM does not have. TVM's own slips are bugs."""
    if not (found := _MISSING.search(raised.message)):
        return ""
    # An import passes through TVM's own finder.
    frames = (frame for frame in raised.frames if frame.function != "find_spec")
    askers = [frame for frame in frames if frame.owner in ("case", "tvm", "patch")]
    # TVMScript's parser evaluates the text for it.
    is_ours = any(frame.owner == "case" or "/script/" in frame.file for frame in askers[-1:])
    is_written = re.search(rf"\b{found[1].rpartition('.')[2]}\b", source)
    return found[1] if is_written and (is_ours or "config" in found[0]) else ""


def failed_assertion(script: str, raised: Raised) -> ast.expr | None:
    """The condition, if it is an `assert` of the script's own that has failed."""
    if raised.type != "AssertionError" or raised.frames[-1].file != "<script>":
        return None
    statements = (each for each in ast.walk(syntax.parse(script)) if isinstance(each, ast.Assert))
    line = raised.frames[-1].line
    return next((s.test for s in statements if s.lineno <= line <= (s.end_lineno or 0)), None)


def is_of_text(condition: ast.expr) -> bool:
    """It looks for words, as in the CUDA, and so says nothing of what a kernel has computed."""
    return any(
        isinstance(each, ast.In | ast.NotIn)
        or (isinstance(each, ast.Attribute) and each.attr in _READS_TEXT)
        for each in ast.walk(condition)
    )


def with_its_line(raised: Raised) -> str:
    lines = [frame.line for frame in raised.frames if frame.file == "<script>"]
    # TVMScript's parser runs no line of the script, and says itself where it was.
    line = raised.parser_line or (lines[-1] if lines else 0)
    why = raised.message.strip().partition("\n")[0][:300].rstrip(".")
    return f"{f'line {line}: ' * bool(line)}{raised.type}{why and ': '}{why}"
