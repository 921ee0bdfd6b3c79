"""Runs a failing case in other ways, to learn whose it is and what it needs."""

import functools
from collections.abc import Callable
from typing import NamedTuple, Protocol

from pydantic import Field

from generators.build import PIPELINES
from generators.case import Case
from generators.frozen import Frozen
from oracles.outcome import Judge, Outcome, Setup
from triage.blame.cures import mended_by
from triage.blame.steps import Depth, Diagnosis, Excerpt


class Tester(Protocol):
    """A sandbox, as triage sees it."""

    # Hears of each smaller failing case that reduction finds.
    on_smaller: Callable[[Case, Outcome], None]

    def judge(self, case: Case, setup: Setup) -> Outcome: ...
    def diagnose(
        self, case: Case, failure: Outcome, setup: Setup, depth: Depth = "excerpt"
    ) -> Diagnosis: ...


class Blame(Frozen):
    """Each outcome here is `same` (this bug), a verdict, or another finding's symptom."""

    # The first bad step, and its file in TVM's repository.
    culprit: str
    file: str = ""
    # The one at fault, where a fix or a witness names it.
    function: str = ""
    # Why the step is unknown.
    doubt: str = ""
    excerpt: Excerpt | None = None
    llvm: str
    stock: str
    # Those of our fixes that together mend it.
    fix: str = ""
    # By pipeline, then by opt level.
    matrix: dict[str, dict[str, str]] = Field(default_factory=dict)


class Origin(NamedTuple):
    """Whose a failure is."""

    # The least setup that has it, and its outcome there.
    setup: Setup
    outcome: Outcome
    # The change that made it, if one did.
    change: str = ""


def _relative(outcome: Outcome, failure: Outcome) -> str:
    return "same" if outcome.shows(failure.symptom) else str(outcome.symptom or outcome.verdict)


def blame(case: Case, traced: Outcome, diagnosis: Diagnosis, setup: Setup, judge: Judge) -> Blame:
    on_llvm = judge(case, setup.but(llvm=True)) if case.program.is_portable else None
    # Someone's own build is not stock TVM, even with no fixes.
    release = setup.baseline if setup.is_own_build else setup
    stock = judge(case, release.stock) if release else None
    is_stocks = stock and stock.shows(traced.symptom) and not setup.is_own_build
    failing = setup.stock if is_stocks else setup if setup.without_fixes else None
    cure = mended_by(traced, failing, functools.partial(judge, case)) if failing else ()
    return Blame(
        culprit=str(diagnosis.step),
        file=diagnosis.step.file,
        doubt=diagnosis.doubt,
        excerpt=diagnosis.excerpt,
        llvm=_relative(on_llvm, traced) if on_llvm else "not applicable",
        stock=_relative(stock, traced) if stock else "not tried",
        fix=" and ".join(cure),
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


def find_origin(case: Case, failure: Outcome, setup: Setup, judge: Judge) -> Origin:
    if (baseline := setup.baseline) is None:
        return Origin(setup, failure)
    before = judge(case, baseline)
    if before.shows(failure.symptom):
        return Origin(baseline, before)
    if before.verdict not in ("pass", "unsupported"):
        return Origin(setup.but(against=None), failure)
    alone = (setup.but(patches=(patch,)) for patch in setup.patches if setup.patches[1:])
    setup = next((each for each in alone if judge(case, each).shows(failure.symptom)), setup)
    build = [f"TVM {failure.tvm}"] * (setup.tvm != baseline.tvm)
    change = " and ".join([*build, *(patch.name for patch in setup.patches)])
    return Origin(setup, failure, change)
