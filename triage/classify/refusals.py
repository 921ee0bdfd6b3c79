"""Where TVM declines on purpose and says so. Anything that no rule here names is a finding."""

import re
from typing import NamedTuple

from oracles.verdicts import Stage
from triage.classify.tracebacks import Raised


class Refusal(NamedTuple):
    types: str
    message: str = ""
    stage: Stage | None = None
    # Raised by the case's own lines. Otherwise it must be TVM's own word.
    in_case: bool = False
    # The innermost frame's file, where that matters.
    file: str = ""


_SAYS_SO = (
    r"(?i)\b(not (yet |currently )?(supported|implemented)|unsupported|only\b.*\bsupport(s|ed)?"
    r"|(does not|doesn't|do not|don't) (yet |currently )?support"
    r"|supports? only|must be (a )?(constant|static)|requires? (a )?(constant|static(ally)?))\b"
)

_RULES = (
    # The classes that exist for declining.
    Refusal("OpNotImplemented|OpAttributeUnImplemented|NotImplementedError"),
    # A primitive that the case itself applies has checked its preconditions. Inside dlight the
    # same error is a bug, because the rule chose the schedule.
    Refusal("ScheduleError", stage="build"),
    # No implementation of a TIRx primitive takes this call, and each has said why.
    Refusal("RuntimeError", "TIRx schedule dispatch failed(?s:(?!.*exception —))"),
    # A release that lacks an operator. Any other missing name is an API that has moved.
    Refusal("AttributeError", r"module 'tvm\.relax\.(script|op)", "build", in_case=True),
    # The importer, an operator's type rule or a legalisation names what it does not support.
    Refusal(".*", _SAYS_SO, file=r"relax/(frontend|op|transform/legalize_ops)|topi/"),
)


def is_refusal(raised: Raised, stage: Stage) -> bool:
    innermost = next((f.file for f in reversed(raised.frames) if f.owner == "tvm"), "")
    return any(
        re.fullmatch(rule.types, raised.type)
        and re.search(rule.message, raised.message)
        and rule.stage in (None, stage)
        and (raised.raised_by == "case" if rule.in_case else is_deliberate(raised))
        and re.search(rule.file, innermost)
        for rule in _RULES
    )


def is_deliberate(raised: Raised) -> bool:
    """Python and numpy say "unsupported" too, where a line of TVM's has gone wrong by accident."""
    last = next((frame for frame in reversed(raised.frames) if frame.owner != "ffi"), None)
    if last is None or last.owner != "tvm":
        return False
    is_raise = last.code.startswith("raise ") and raised.type in last.code
    return last.is_native or is_raise or raised.type == "AssertionError"
