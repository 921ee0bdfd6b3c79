"""Where TVM declines on purpose and says so. Anything that no rule here names is a finding.

TVM raises a refusal and a failed invariant with the same macros, so the words and the place tell
them apart. To refuse what an earlier step of TVM's has made is a bug, however it is worded.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from oracles.verdicts import Stage
from triage.classify.authorship import Authorship
from triage.classify.tracebacks import Raised


class Refusal(NamedTuple):
    types: str = ".*"
    message: str = ""
    stage: Stage | None = None
    # Raised by the case's own lines. Otherwise it must be TVM's own word.
    in_case: bool = False
    # The innermost frame's file, where that matters.
    file: str = ""
    when: Callable[[Authorship], bool] = lambda authorship: True
    # No frame may be in such a file.
    outside: str = "^$"


# TVM lacks a feature.
_LACKS = (
    r"(?i)\b(not (yet |currently )?(support(ed)?|implemented)|unsupported|only\b.*\bsupport(s|ed)?"
    r"|(doesn't|don't|can't|cannot) (yet |currently )?support|support(s|ed)? only|can only handle"
    r"|(must be|requires?|needs?) (an? )?(const(ant)?|static(ally)?|known)|is deprecated"
    r"|only statically known|unknown at compile time|frontend requires|for Relax frontend)\b"
)
_LACKS_A_TYPE = r"(?i)\b(data type \S+ (is )?not supported|unsupported (\w+ )?type\b(?! index))"
# The program breaks a rule. The words are in the first line, after the condition of any check.
_RULE = (
    r"(?i:\b(cannot|can't|must|should|may (not|only)|only|not allowed|invalid|illegal|requires?"
    r"|expects?|exceeds?|multiple of|doesn't have|does not (have|use|satisfy)|failed (to|due)"
    r"|ValueError|constraint|accepts|However|expected\b.*\bbut)\b)"
)
# It speaks of TVM's own bookkeeping.
_INVARIANT = (
    r"(?i:internal error|been run|(run|called) after|should have been|is (expected|supposed) to"
    r"|(not|n't) find|not found|SSA|remap|same var|registered|target attribute|before (its )?de"
    r"|divide by zero|null pointer)"
)
_FORBIDS = (
    rf"^(?!.*{_INVARIANT})(Check failed: .*?(is false:| vs\. .*?\) :)|(?!Check failed)).*{_RULE}"
)

# They get the operators that the program's author chose.
_OPERATORS = (
    r"relax/(frontend|op|training|distributed|backend/(?!vm)|transform/(?!fuse_tir))|topi/|tirx/op"
)
# They get its kernels. The passes that are left out only tidy up after others.
_TIDYING = "compact_buffer|flatten_buffer|lower_intrin|merge_shared|narrow_data|storage_rewrite"
_LOWERING = (
    rf"(s_tir|tirx)/(transform|backend)/(?!{_TIDYING})|schedule/analysis/reducer"
    r"|backend/cuda/|target/(source|llvm)/|runtime/pack_args"
)
_PIPELINES = r"relax/(vm_build|pipeline|backend/cuda/pipeline|frontend/)"
_STEPS = rf"{_PIPELINES}|tvm/ir/transform|tirx/build|s_tir/schedule/"


def _has_own_kernels(authorship: Authorship) -> bool:
    return authorship.has_own_kernels


def _is_users(authorship: Authorship) -> bool:
    return authorship.is_users


_RULES = (
    # The classes that exist for declining.
    Refusal("OpNotImplemented|OpAttributeUnImplemented|NotImplementedError"),
    # A primitive that the case itself applies has checked its preconditions. Inside dlight the
    # same error is a bug, because the rule chose the schedule.
    Refusal("ScheduleError", stage="build"),
    # No implementation of a TIRx primitive takes this call, and each has said why.
    Refusal("RuntimeError", "TIRx schedule dispatch failed"),
    # The case asks for a view of a TIRx tile that no layout describes.
    Refusal(message=r"^sub: |[Ll]ayout .* can not be (packed|grouped)", stage="build"),
    # A release that lacks an operator. Any other missing name is an API that has moved.
    Refusal("AttributeError", r"module 'tvm\.relax\.(script|op)", "build", in_case=True),
    # A missing feature, where it is the author who asks for it. An element type always is theirs.
    Refusal(message=_LACKS, file=_OPERATORS),
    Refusal(message=_LACKS, when=_has_own_kernels, outside="/dlight/"),
    Refusal(message=_LACKS, when=_is_users, stage="build", outside=_STEPS),
    Refusal(message=_LACKS_A_TYPE, file=_LOWERING),
    # A user's kernel breaks a rule of the lowering, which names a class for some of them.
    Refusal(message=_FORBIDS, file=_LOWERING, when=all),
    Refusal("ValueError", file=r"src/(s_tir|tirx)/transform/", when=all),
    # Some passes leave no frame of the file that has raised it.
    Refusal("InternalError", _FORBIDS, "compile", file=r"tvm/ir/transform\.py", when=all),
    # A user's module does not suit a pass that they chose.
    Refusal(message=_FORBIDS, file="src/relax/transform/", when=_is_users, outside=_PIPELINES),
    # A user makes IR that TVM forbids. With any other class, that is the script's own error.
    Refusal("InternalError", _FORBIDS, "build", when=_is_users, outside=_STEPS),
)


def is_refusal(raised: Raised, stage: Stage, authorship: Authorship) -> bool:
    innermost = next((f.file for f in reversed(raised.frames) if f.owner == "tvm"), "")
    # A pass adds a listing, in which any word may stand.
    message = raised.message.strip().partition("Error in pass:")[0]
    # TIRx lists why each variant failed. One that has crashed is a bug, whatever the others say.
    if "exception —" in message:
        return False
    return any(
        re.fullmatch(rule.types, _class_of(raised))
        and re.search(rule.message, message)
        and rule.stage in (None, stage)
        and (raised.raised_by == "case" if rule.in_case else is_deliberate(raised))
        and re.search(rule.file, innermost)
        and rule.when(authorship)
        and not any(re.search(rule.outside, frame.file) for frame in raised.frames)
        for rule in _RULES
    )


def lacks_a_type(message: str) -> bool:
    return bool(re.search(_LACKS_A_TYPE, message))


def is_deliberate(raised: Raised) -> bool:
    """Python and numpy say "unsupported" too, where a line of TVM's has gone wrong by accident."""
    last = next((frame for frame in reversed(raised.frames) if frame.owner != "ffi"), None)
    if last is None or last.owner != "tvm":
        return False
    is_raise = last.code.startswith("raise ") and _class_of(raised) in last.code
    return last.is_native or is_raise or raised.type in ("AssertionError", "InternalError")


def _class_of(raised: Raised) -> str:
    """On its way through C++, a class that TVM has not registered becomes RuntimeError."""
    code = "".join(frame.code for frame in [f for f in raised.frames if f.owner != "ffi"][-1:])
    named = re.match(r"raise (?:\w+\.)*(\w+)", code)
    return named[1] if named and raised.type == "RuntimeError" else raised.type
