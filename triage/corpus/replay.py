"""Holds an entry to what is known of it."""

from collections.abc import Callable
from typing import Literal, get_args

from generators.frozen import Frozen
from oracles.outcome import SIMULATOR, DeviceName, Outcome, Setup
from oracles.verdicts import Verdict
from triage.blame.refusal import as_failure
from triage.corpus.entry import Entry, Seen

Change = Literal["none", "now-passes", "changed", "regression", "other-finding"]


class Expectation(Frozen):
    verdict: Verdict
    symptom: str = ""

    def __str__(self) -> str:
        return self.symptom or self.verdict


class Replayed(Frozen):
    id: str
    title: str
    outcome: Outcome
    expected: Expectation
    change: Change
    seconds: float
    # What the simulator adds to a card's outcome.
    remark: str = ""

    @property
    def needs_attention(self) -> bool:
        return self.change in ("regression", "other-finding")

    def describe(self) -> str:
        more = "".join(f"; {said}" for said in (self.outcome.sanitizer, self.remark) if said)
        if self.change == "none":
            return f"{self.id}: as expected ({self.outcome.symptom or self.outcome.verdict}){more}"
        return f"{self.id}: {self.change.upper()}: {self.outcome}; expected {self.expected}{more}"


def expectation(entry: Entry, now: Seen, before: str = "") -> Expectation:
    """The outcome recorded for this setup or the nearest one on the same TVM, else its status.

    A changed TVM that has no record is held to that of the release `before` it.
    """
    tvm, fixes, patches, device = now.setup
    recorded = {seen.setup: seen for seen in entry.outcomes}
    # Our fixes should break nothing that stock TVM passes. The reverse does not hold.
    devices = device, *get_args(DeviceName)
    # A bug that TVM has mended since that release must not come back.
    labels = [tvm] if entry.status == "fixed" else [tvm, before]
    nearest = [(each, path, (), on) for each in labels for path in (fixes, False) for on in devices]
    patched = [(tvm, False, patches, device)] * bool(patches)
    for setup in (now.setup, *patched, *nearest):
        seen = recorded.get(setup)
        # A card may pass a case only because it hides the fault.
        if seen and (seen.device in (device, SIMULATOR) or seen.verdict != "pass"):
            return Expectation(verdict=seen.verdict, symptom=seen.symptom)
    if entry.status == "fixed":
        return Expectation(verdict="pass")
    return Expectation(verdict="finding", symptom=str(entry.symptom))


def change(entry: Entry, expected: Expectation, outcome: Outcome) -> Change:
    symptom = str(outcome.symptom or "")
    if (outcome.verdict, symptom) == (expected.verdict, expected.symptom):
        return "none"
    # Of a bug that comes and goes, a recorded pass may have been luck.
    if entry.flaky_rate and entry.status != "fixed" and outcome.shows(entry.symptom):
        return "none"
    if expected.verdict == "pass":
        return "regression"
    if outcome.verdict == "pass":
        return "none" if entry.flaky_rate else "now-passes"
    # A GPU and the simulator, or two releases, may show one bug in different ways.
    is_familiar = symptom in {seen.symptom for seen in entry.outcomes}
    # An entry may have been stored before the simulator could see the race behind its values.
    is_familiar |= symptom.startswith("race: global") and outcome.shows(entry.symptom)
    return "other-finding" if symptom and not is_familiar else "changed"


def beside_simulator(
    entry: Entry, on_card: Replayed, simulated: Replayed, control: Callable[[], Outcome]
) -> Replayed:
    """A card builds for its own architecture, words faults in its own way, and hides some.

    `simulated` is the entry's replay on the simulator. `control` simulates the card's architecture
    on the release that the expectation is of, with no patches.
    """
    outcome, there = on_card.outcome, simulated.outcome
    if simulated.needs_attention and there.verdict != "inconclusive":
        return on_card.but(change=simulated.change, remark=f"on the simulator: {there}")
    if there.symptom and outcome.symptom and outcome.symptom.silent:
        return on_card.but(change="none")
    if there.symptom and on_card.change == "now-passes":
        return on_card.but(change="changed", remark="the simulator still shows it")
    if not on_card.needs_attention or outcome.shows(entry.symptom):
        return on_card
    if outcome.verdict == "inconclusive":
        return on_card.but(change="changed")
    if _both_fail_when_run(outcome, there):
        return on_card.but(change="changed", remark="the simulator still shows it")
    if outcome.card_arch != entry.case.build.arch and _are_alike(outcome, control()):
        return on_card.but(change="changed", remark=f"usual for this case on {outcome.card_arch}")
    return on_card


def _both_fail_when_run(*outcomes: Outcome) -> bool:
    return all(each.symptom and each.symptom.needs_a_device for each in outcomes)


def _are_alike(first: Outcome, second: Outcome) -> bool:
    is_same = (first.verdict, first.symptom) == (second.verdict, second.symptom)
    return is_same or _both_fail_when_run(first, second)


def replayed(
    entry: Entry,
    outcome: Outcome,
    setup: Setup,
    seconds: float,
    baseline: Expectation | None = None,
    before: str = "",
) -> Replayed:
    outcome = as_failure(outcome) if entry.kind == "refusal" else outcome
    expected = baseline or expectation(entry, Seen.of(outcome, setup), before)
    return Replayed(
        id=entry.id,
        title=entry.title,
        outcome=outcome,
        expected=expected,
        change=change(entry, expected, outcome),
        seconds=seconds,
    )
