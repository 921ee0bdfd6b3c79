"""How to compile a case so that it misses a bug which has no fix."""

from collections.abc import Iterator
from typing import Any

from generators.case import Case
from oracles.outcome import Judge, Outcome, Setup

_OPTIONS = ("tirx.disable_vectorize", "tirx.disable_storage_rewrite", "tirx.disable_cse_tir")
_SCHEDULES = {
    "fallback": "dlight's Fallback as the only rule",
    "default-gpu-schedule": "s_tir.transform.DefaultGPUSchedule() in place of dlight",
}


def way_around(case: Case, failure: Outcome, step: str, setup: Setup, judge: Judge) -> str:
    """The first of them with which it passes, the least intrusive first."""
    if case.program.calling == "script" or (failure.symptom and failure.symptom.stage == "build"):
        return ""
    tried = ((way, judge(case.built_with(**how), setup)) for way, how in _ways(case, step))
    return next((way for way, outcome in tried if outcome.verdict == "pass"), "")


def _ways(case: Case, step: str) -> Iterator[tuple[str, dict[str, Any]]]:
    build = case.build
    for option in _OPTIONS:
        yield f"PassContext(config={ {option: True} })", {"config": build.config | {option: True}}
    # A step's name has lost the prefix of its pass.
    passes = [f"{prefix}{step}" for prefix in ("", "s_tir.", "tirx.") if step[:1].isupper()]
    for name in dict.fromkeys(passes + ["FuseOps"] * case.program.is_operator_graph):
        left_out = (*build.disabled_passes, name)
        yield f"PassContext(disabled_pass={[name]})", {"disabled_passes": left_out}
    for pipeline, way in _SCHEDULES.items() if case.program.is_portable else ():
        yield way, {"pipeline": pipeline}
