"""Finds the part of TVM that is at fault, by leaving out or replacing one part at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pydantic import Field

from generators.build import PIPELINES
from generators.case import Case
from generators.frozen import Frozen
from oracles.outcome import Judge, Outcome, Setup

IMPORTER = "importer"
LEGALISATION = "legalisation"
CODE_GENERATION = "code generation"
RUNTIME = "runtime"

# Passes without which the result must be the same, by the last part of their names.
_OPTIONAL_TIR_PASSES = (
    "VectorizeLoop",
    "StorageRewrite",
    "NarrowDataType",
    "UnrollLoop",
    "LoopPartition",
    "HoistIfThenElse",
    "RenormalizeSplitPattern",
    "RewriteUnsafeSelect",
    "CommonSubexprElim",
    "RemoveNoOp",
)
_OPTIONAL_RELAX_PASSES = (
    "FoldConstant",
    "RewriteDataflowReshape",
    "StaticPlanBlockMemory",
    "FuseOps",
)


class Blame(Frozen):
    """Each outcome here is `same` (this bug), a verdict, or another finding's symptom."""

    culprit: str
    llvm: str
    stock: str
    # The one of our fixes that cures it, if any does.
    fix: str = ""
    # By pipeline, then by opt level.
    matrix: dict[str, dict[str, str]] = Field(default_factory=dict)


class _Experiment(NamedTuple):
    culprit: str
    case: Case
    setup: Setup


def _relative(outcome: Outcome, failure: Outcome) -> str:
    return "same" if outcome.shows(failure.symptom) else str(outcome.symptom or outcome.verdict)


def blame(case: Case, traced: Outcome, culprit: str, setup: Setup, judge: Judge) -> Blame:
    on_llvm = _on_llvm(case, setup, judge)
    return Blame(
        culprit=culprit,
        llvm=_relative(on_llvm, traced) if on_llvm else "not applicable",
        stock=_relative(judge(case, setup.stock), traced),
        fix=find_fix(case, traced, setup, judge),
        matrix={
            pipeline: {
                str(level): _relative(
                    judge(case.built_with(pipeline=pipeline, opt_level=level), setup), traced
                )
                for level in (0, 3)
            }
            for pipeline in (PIPELINES if case.program.is_portable else [case.build.pipeline])
        },
    )


def find_fix(
    case: Case,
    failure: Outcome,
    setup: Setup,
    judge: Judge,
    is_candidate: Callable[[str], bool] = bool,
) -> str:
    """The one of our fixes that cures a failure of stock TVM."""
    # Our fixes are not made for what a patch has done.
    if setup.fixes or setup.patches or setup.is_own_build:
        return ""
    fixed = setup.but(fixes=True)
    outcome = judge(case, fixed)
    # A case may hold a second bug, which shows once the first is cured.
    has_run = outcome.verdict == "pass" or (outcome.symptom and outcome.launches)
    if not has_run or outcome.shows(failure.symptom):
        return ""

    def among(fixes: list[str]) -> str:
        alone = fixed.but(without_fixes=tuple(fix for fix in outcome.fixes if fix not in fixes))
        if not fixes or judge(case, alone).shows(failure.symptom):
            return ""
        half = len(fixes) // 2
        return (among(fixes[:half]) or among(fixes[half:])) if half else fixes[0]

    return among(list(filter(is_candidate, outcome.fixes)))


def find_culprit(case: Case, traced: Outcome, setup: Setup, judge: Judge) -> str:
    """`traced` is the case's outcome under `Setup.trace`."""
    symptom = traced.symptom
    assert symptom is not None
    has_raised = symptom.kind == "crash" or symptom.stage == "build"
    if has_raised and (where := _where_it_raised(case, traced)):
        return where
    on_llvm = _on_llvm(case, setup, judge)
    is_shared = on_llvm is not None and on_llvm.shows(symptom)
    for experiment in _experiments(case, traced, setup, judge, is_shared):
        if judge(experiment.case, experiment.setup).verdict == "pass":
            return experiment.culprit
    if is_shared and symptom.stage != "compile":
        return f"{IMPORTER} or {LEGALISATION}" if case.program.is_onnx else LEGALISATION
    is_runtime = symptom.stage == "run" and symptom.kind in ("crash", "launch")
    return RUNTIME if is_runtime or "null" in symptom.message else CODE_GENERATION


def _where_it_raised(case: Case, traced: Outcome) -> str | None:
    assert traced.symptom is not None
    name = traced.failed_pass.rpartition(".")[2]
    if name == "ApplyDefaultSchedule" and traced.rules:
        return f"dlight {traced.rules[-1]}"
    if name == "LegalizeOps":
        return LEGALISATION
    if name and name not in ("sequential", "_pipeline"):
        return f"pass {name}"
    if traced.symptom.stage == "build":
        return IMPORTER if case.uses_importer else "IR construction"
    # A signal leaves no record of the pass that was running.
    return (
        CODE_GENERATION if traced.symptom.stage == "compile" and not traced.symptom.silent else None
    )


def _experiments(
    case: Case, traced: Outcome, setup: Setup, judge: Judge, is_shared: bool
) -> Iterator[_Experiment]:
    """The narrowest first: leaving out fusion, say, also changes which rule applies."""

    def without_each(optional: tuple[str, ...]) -> Iterator[_Experiment]:
        names = tuple(name for name in traced.passes if name.rpartition(".")[2] in optional)
        # One run usually clears them all.
        if names and not judge(case, setup.but(without_passes=names)).shows(traced.symptom):
            for name in names:
                culprit = f"pass {name.rpartition('.')[2]}"
                yield _Experiment(culprit, case, setup.but(without_passes=(name,)))

    # Where llvm is right, the importer has only made a graph that something later gets wrong.
    if case.build.opset is not None and is_shared:
        yield _Experiment(IMPORTER, case.built_with(opset=None), setup)
    yield from without_each(_OPTIONAL_TIR_PASSES)
    # Replacing Fallback replaces every other rule too.
    rules = sorted(traced.rules, key=lambda rule: rule != "Fallback")
    for rule in () if is_shared else reversed(rules):
        if rule == "Fallback":
            yield _Experiment(
                "dlight Fallback", case.built_with(pipeline="default-gpu-schedule"), setup
            )
        else:
            yield _Experiment(f"dlight {rule}", case, setup.but(without_rules=(rule,)))
    if case.build.pipeline == "default-gpu-schedule" and not is_shared:
        yield _Experiment("pass DefaultGPUSchedule", case.built_with(pipeline="fallback"), setup)
    yield from without_each(_OPTIONAL_RELAX_PASSES)


def _on_llvm(case: Case, setup: Setup, judge: Judge) -> Outcome | None:
    return judge(case, setup.but(llvm=True)) if case.program.is_portable else None
