"""Failures that cannot be reduced in the usual way: hangs, and those that come and go."""

from generators.case import Case
from oracles.outcome import Judge, Outcome, Setup
from triage.reduce.reducer import Reducer

_CONFIRMATIONS = 2
_TRIES_FOR_A_RATE = 10
_TRIES_FOR_A_HANG = 12


def cut_hang(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> Reducer:
    """Each try that hangs takes the whole time limit, so there are few, and none is left over."""
    impatient = setup.but(impatient=True)
    reducer = Reducer(case, outcome, lambda each: judge(each, impatient), _TRIES_FOR_A_HANG)
    reducer.cut()
    is_confirmed = reducer.best != case.explicit() and judge(reducer.best, setup).shows(
        outcome.symptom
    )
    return Reducer(reducer.best if is_confirmed else case, outcome, lambda _: outcome, budget=0)


def failure_rate(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> float:
    tries = [True]
    while len(tries) < (1 + _CONFIRMATIONS if all(tries) else _TRIES_FOR_A_RATE):
        tries.append(judge(case, setup).shows(outcome.symptom))
    return sum(tries) / len(tries)


def repeats(case: Case, outcome: Outcome, setup: Setup, judge: Judge) -> bool:
    """One that never does may have been the machine's, and nobody could act on it."""
    # The sandbox has made a hang repeat already.
    is_hang = outcome.symptom is not None and outcome.symptom.kind == "hang"
    tries = (judge(case, setup).shows(outcome.symptom) for _ in range(_TRIES_FOR_A_RATE))
    return is_hang or any(tries)
