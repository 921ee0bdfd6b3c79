"""Checks each program of a script, and then accounts for how the script itself ended."""

import functools
from collections.abc import Iterator
from concurrent.futures import Future
from typing import NamedTuple, cast

from fuzz.campaign.findings import Found
from fuzz.checking.assertions import is_own_check, with_assertions
from fuzz.checking.checker import Checked, Checker
from fuzz.checking.models import wrong_nodes
from fuzz.output import note
from fuzz.sandbox.client import HANG_FACTOR, Sandbox, time_limit
from fuzz.sandbox.messages import Call, Checkable, ScriptOrder, ScriptResult
from fuzz.sandbox.pool import OneSandbox, Pool
from generators import dtypes
from generators.case import Case
from generators.programs.script import WholeScript
from oracles.outcome import Outcome, Setup
from triage.blame.cause import title
from triage.blame.cures import mended_by
from triage.errors import BadInput
from triage.pipeline import Finding

# The share of its time that a script may use. In the rest its calls are made ready to be judged.
_OWN_SHARE = 3 / 4
# Each request has the time limit of one case.
_CALLS_IN_A_REQUEST = 64
_DIED = Outcome(verdict="inconclusive", message="the script's process ended before it was judged")
_ITS_OWN = "as the script builds and calls it"
_UNFINISHED = "the test never runs it, nothing says that it can be run"


def timed(order: ScriptOrder) -> ScriptOrder:
    return order._replace(seconds=_OWN_SHARE * HANG_FACTOR * time_limit())


def run_script(sandbox: Sandbox, order: ScriptOrder, setup: Setup) -> ScriptResult:
    """If one program kills the process once the script has ended, the others get another."""
    order, done = timed(order), list[Checkable]()
    while True:
        result = sandbox.run_script(order._replace(done=frozenset(p.name for p in done)), setup)
        fatal = next((each for each in result.programs if each.is_in_hand), None)
        programs = [each for each in result.programs if each.name not in {p.name for p in done}]
        if not (fatal or result.has_more):
            return result._replace(programs=[*done, *programs])
        judged = (each for each in programs if each.calls or isinstance(each.case, Outcome))
        done += (finished := [each for each in judged if not each.is_in_hand])
        if fatal and result.ending and result.ending.symptom:
            last = fatal.calls[-1]._replace(got=result.ending)
            done.append(fatal._replace(calls=[*fatal.calls[:-1], last]))
        elif fatal and not finished:
            # It has had all the time to itself.
            done.append(fatal._replace(calls=()))


class _Script(NamedTuple):
    sandbox: Sandbox
    order: ScriptOrder
    result: ScriptResult
    setup: Setup

    def outcomes(self, program: Checkable) -> list[tuple[Call | None, Outcome]]:
        """The first call to fail in each way, or else one outcome for them all."""
        if isinstance(program.case, Outcome):
            return [(None, program.case)]
        if not program.calls:
            rebuilt = self.sandbox.judge(program.case, self.setup)
            return [(None, _DIED if rebuilt.verdict == "pass" else rebuilt)]
        judged = [(call, cast(Outcome, call.got)) for call in self._judged(program)]
        for verdicts in (("finding", "harness-error"), ("unsupported",), ("inconclusive",)):
            chosen = [pair for pair in judged if pair[1].verdict in verdicts]
            firsts: dict[str, tuple[Call | None, Outcome]] = {}
            for call, outcome in chosen:
                firsts.setdefault(str(outcome.symptom or outcome.verdict), (call, outcome))
            if firsts:
                return [*firsts.values()]
        outcomes = [outcome for _, outcome in judged]
        compared = sum(each.compared for each in outcomes)
        whole = Outcome(
            verdict="pass",
            message=program.remark,
            judged_by=tuple(dict.fromkeys(by for each in outcomes for by in each.judged_by)),
            compared=compared,
            checks=() if compared else outcomes[0].checks,
        )
        return [(judged[0][0]._replace(source=_inputs(*(c for c, _ in judged)), label=""), whole)]

    def _judged(self, program: Checkable) -> list[Call]:
        def spoiled(result: int, half: int) -> ScriptResult:
            order = self.order._replace(spoiled=(program.name, result, half))
            return self.sandbox.run_script(order, self.setup)

        calls, size = [], _CALLS_IN_A_REQUEST
        for start in range(0, len(program.calls), size):
            calls += self.sandbox.judge_calls([*program.calls[start : start + size]], self.setup)
        # Only the simulator can launch a kernel without running it.
        dry = (c._replace(got=self.sandbox.judge(c.case, self.setup)) for c in program.large)
        calls += (c for c in dry if (s := cast(Outcome, c.got).symptom) and s.kind == "launch")
        is_failed = any(cast(Outcome, each.got).symptom for each in calls)
        has_ended_well = not (self.result.ending or self.result.mistake or self.result.excuse)
        return with_assertions(calls, spoiled) if has_ended_well and not is_failed else calls

    def under(self, name: str | None, setup: Setup) -> Outcome:
        """The worst outcome of one program, or of the whole, when the script is run again."""
        again = self._replace(result=run_script(self.sandbox, self.order, setup), setup=setup)
        programs = [each for each in again.result.programs if name in (None, each.name)]
        outcomes = [outcome for each in programs for _, outcome in again.outcomes(each)]
        if name is None or not programs:
            outcomes += [again.result.ending or _DIED] * bool(
                again.result.ending or again.result.mistake
            )
        worst = min(
            outcomes, key=lambda each: (not each.symptom, each.verdict == "pass"), default=_DIED
        )
        return worst.but(fixes=again.result.fixes)


def check_script(
    pool: Pool, checker: Checker, order: ScriptOrder, result: ScriptResult
) -> Iterator[Checked]:
    """Starts the work at once. Its lines end in `BadInput` for the script's own error."""
    futures = [pool.submit(_check_program, checker, order, result, p) for p in result.programs]
    return _lines(pool, checker, order, result, futures)


def _lines(
    pool: Pool,
    checker: Checker,
    order: ScriptOrder,
    result: ScriptResult,
    futures: list[Future[list[Checked]]],
) -> Iterator[Checked]:
    outcomes, ending = list[Outcome](), result.ending
    has_several = order.is_suite or len(futures) + bool(ending) > 1
    for program, future in zip(result.programs, futures, strict=True):
        outcomes += (c.got for c in program.calls if c.place and isinstance(c.got, Outcome))
        for checked in future.result():
            outcomes.append(checked.outcome)
            name = ", ".join(filter(None, [program.name, checked.program]))
            yield checked._replace(program=name * bool(has_several or checked.program))
    has_finding = any(outcome.symptom for outcome in outcomes)
    # A finding may have led to its error.
    if result.mistake and not has_finding:
        raise mistake(order, result)
    if ending is None:
        return
    is_vague = ending.symptom is None or ending.symptom.silent or is_own_check(ending)
    is_said = any(
        outcome.shows(ending.symptom) or str(outcome) == str(ending) for outcome in outcomes
    )
    if not (is_said or (has_finding and is_vague)):
        explained = pool.submit(_check_ending, checker, order, result).result()
        name = "the script" * (has_several and not order.is_suite)
        yield explained._replace(program=name, inputs="the script's own")


def mistake(order: ScriptOrder, result: ScriptResult) -> BadInput:
    return BadInput(f"{order.path}: {result.mistake}.")


def _check_program(
    sandbox: Sandbox, checker: Checker, order: ScriptOrder, result: ScriptResult, program: Checkable
) -> list[Checked]:
    script, results = _Script(sandbox, order, result, checker.setup), []
    for call, outcome in script.outcomes(program):
        case = call.case if call else program.case
        excuse = result.excuse or _UNFINISHED * (order.is_suite and _is_unfinished(call, outcome))
        if call and not excuse and (nodes := _wrong_nodes(script, checker, program, call, outcome)):
            results += nodes
            continue
        may_be_a_regression = outcome.verdict == "unsupported" and checker.setup.baseline
        if excuse and (outcome.symptom or outcome.verdict == "unsupported"):
            why = f"{excuse}, and it gives {outcome}"
            checked = Checked(Outcome(verdict="inconclusive", message=why))
        elif isinstance(case, Outcome):
            checked = Checked(outcome)
        elif not (call and (outcome.symptom or may_be_a_regression)):
            checked = checker.explain(sandbox, case, outcome)
        elif _are_alike(outcome, rebuilt := sandbox.judge(case, checker.setup)):
            checked = checker.explain(sandbox, case, rebuilt)
        elif outcome.symptom is None:
            checked = Checked(outcome)
        elif outcome == result.ending and not outcome.symptom.silent:
            checked = _check_ending(sandbox, checker, order, result)
        else:
            checked = _only_in_the_script(script, checker, program.name, case, outcome)
        if call:
            label = call.label * bool(call.place)
            checked = checked._replace(inputs=_inputs(call, is_alone=True), program=label)
        results.append(checked)
    return results


def _wrong_nodes(
    script: _Script, checker: Checker, program: Checkable, call: Call, outcome: Outcome
) -> list[Checked]:
    """Those of the exported program behind it, which say more than its wrong outputs do."""
    if not (program.model and outcome.mismatch):
        return []
    inputs = program.model.fed([tensor.array() for tensor in call.case.inputs])
    case = Case(program=program.model, inputs=inputs, build=call.case.build, may_sample=True)
    found = wrong_nodes(OneSandbox(script.sandbox), checker, case, outcome, script.order.path)
    source, label = _inputs(call, is_alone=True), call.label * bool(call.place)
    return [each._replace(inputs=source, program=label) for each in found]


def _is_unfinished(call: Call | None, outcome: Outcome) -> bool:
    """A kernel that is written only for its CUDA to be read need not be fit to run.

    One that a library calls may count on indices that differ, which those that we make need not.
    """
    if call is None or call.place or outcome.symptom is None:
        return False
    has_indices = any(tensor.dtype in dtypes.INTEGERS for tensor in call.case.inputs)
    may_collide = has_indices and "global write-write" in outcome.symptom.message
    is_a_fault = outcome.symptom.kind in ("memory", "race")
    return may_collide or (is_a_fault and not call.case.program.is_sound)


def _check_ending(
    sandbox: Sandbox, checker: Checker, order: ScriptOrder, result: ScriptResult
) -> Checked:
    assert result.ending is not None
    program = WholeScript(text=order.text, checks_itself=is_own_check(result.ending))
    script, case = _Script(sandbox, order, result, checker.setup), Case(program=program, inputs=())
    if not order.is_suite:
        return checker.explain(sandbox, case, result.ending, functools.partial(script.under, None))
    # No case can run one test of a file.
    if result.ending.symptom:
        return _only_in_the_script(script, checker, None, case, result.ending)
    return Checked(result.ending)


def _are_alike(seen: Outcome, rebuilt: Outcome) -> bool:
    """Only then does the case, built again without the script, stand for what the script got."""
    if seen.mismatch:
        return rebuilt.shows(seen.symptom) and rebuilt.message == seen.message
    first_lines = {each.message.partition("\n")[0] for each in (seen, rebuilt)}
    return rebuilt.shows(seen.symptom) or len(first_lines) == 1


def _only_in_the_script(
    script: _Script, checker: Checker, name: str | None, case: Case, outcome: Outcome
) -> Checked:
    """Its own changes to TVM, or its earlier calls, have a hand in it. So no entry has this bug."""
    symptom, setup = outcome.symptom, script.setup
    assert symptom is not None
    if checker.save:
        note(f"{script.order.path}: not saved, since it fails only {_ITS_OWN}")
    what = title(symptom, case) if name else str(symptom)
    headline, size = f"{what}, {_ITS_OWN}", len(case.program.operators())
    return Checked(
        outcome,
        script.under(name, setup.baseline) if setup.baseline else None,
        [Found(Finding(f"{symptom}, {_ITS_OWN}", symptom.kind, headline, size), {})],
        mended_by=mended_by(outcome, setup, functools.partial(script.under, name)),
    )


def _inputs(*calls: Call, is_alone: bool = False) -> str:
    """Such as "the script's 5 calls", or "made (n=37; n=1)"."""
    sizes: dict[str, list[str]] = {}
    for call in calls:
        if is_alone and call.place and call.label:
            return f"the script's {call.label}"
        sizes.setdefault(call.source, []).extend([call.label] * bool(call.label and not call.place))
    return " and ".join(
        source + f" ({'; '.join(labels)})" * bool(labels) for source, labels in sizes.items()
    )
