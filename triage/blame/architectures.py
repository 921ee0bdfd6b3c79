"""Finds the architectures that show a bug."""

from generators.build import ARCHITECTURES
from generators.case import Case
from oracles.outcome import Judge, Outcome, Setup

# One of each generation. The others are tried only where these disagree.
GENERATIONS = ("sm_75", "sm_80", "sm_90")


def architectures(case: Case, failure: Outcome, setup: Setup, judge: Judge) -> dict[str, str]:
    """For each that was tried, `same`, or else the simulator's verdict or symptom."""

    def simulate(arch: str) -> Outcome:
        return judge(case.built_with(arch=arch), setup.simulated)

    found = {case.build.arch: "same"}
    # The simulator has its own words for a card's fault, if it sees it at all.
    symptom = failure.symptom if setup.is_simulated else simulate(case.build.arch).symptom
    for names in (GENERATIONS, ARCHITECTURES) if symptom else ():
        for arch in (name for name in names if name not in found):
            outcome = simulate(arch)
            found[arch] = (
                "same" if outcome.shows(symptom) else str(outcome.symptom or outcome.verdict)
            )
        if {*found.values()} == {"same"}:
            break
    return dict(sorted(found.items()))
