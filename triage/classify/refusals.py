"""Where TVM declines on purpose and says so. Anything that no rule here names is a finding."""

import re
from typing import NamedTuple

from oracles.outcome import Stage
from triage.classify.tracebacks import Owner, Raised


class Refusal(NamedTuple):
    types: str
    message: str = ""
    stage: Stage | None = None
    raised_by: Owner | None = None
    # The innermost frame's file, where that matters.
    file: str = ""


_SAYS_SO = (
    r"(?i)\b(not (yet |currently )?(supported|implemented)|unsupported|only\b.*\bsupport(s|ed)?"
    r"|(does not|doesn't|do not|don't) (yet |currently )?support"
    r"|supports? only|must be (a )?(constant|static)|requires? (a )?(constant|static(ally)?))\b"
)

_RULES = (
    # The classes that exist for declining.
    Refusal("OpNotImplemented|OpAttributeUnImplemented|NotImplementedError", raised_by="tvm"),
    # A primitive that the case itself applies has checked its preconditions. Inside dlight the
    # same error is a bug, because the rule chose the schedule.
    Refusal("ScheduleError", stage="build"),
    # A release that lacks an operator. Any other missing name is an API that has moved.
    Refusal("AttributeError", r"module 'tvm\.relax\.(script|op)", "build", "case"),
    # The importer, an operator's type rule or a legalisation names what it does not support.
    Refusal(
        ".*", _SAYS_SO, raised_by="tvm", file=r"relax/(frontend|op|transform/legalize_ops)|topi/"
    ),
)


def is_refusal(raised: Raised, stage: Stage) -> bool:
    innermost = next((f.file for f in reversed(raised.frames) if f.owner == "tvm"), "")
    return any(
        re.fullmatch(rule.types, raised.type)
        and re.search(rule.message, raised.message)
        and rule.stage in (None, stage)
        and rule.raised_by in (None, raised.raised_by)
        and re.search(rule.file, innermost)
        for rule in _RULES
    )
