"""Finds the entry that has a cause. When in doubt there is none, and the failure is new."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from oracles.outcome import Setup
from triage.blame.cause import Cause, cause_of, operators_of
from triage.blame.experiments import Tester
from triage.blame.steps import UNKNOWN
from triage.corpus.code import has_foreign_code
from triage.corpus.entry import Entry


class Known(NamedTuple):
    entries: Sequence[Entry] = ()
    # By the name of each fix and witness: the end of its entry's id.
    owners: Mapping[str, str] = {}

    def entry_for(self, cause: Cause, tvm: str, setup: Setup, tester: Tester) -> Entry | None:
        """`tvm` is the label of the TVM that has failed."""
        if name := cause.fix or cause.witness:
            return self._owner(name)
        proven = tuple(f"-{end}" for end in self.owners.values())
        for entry in self.entries:
            if entry.status == "fixed":
                # Whichever change has brought it back, and whatever once mended it.
                if _cause(entry, cause, setup, tester).likeness == cause.likeness:
                    return entry
            elif (
                not entry.id.endswith(proven)
                and _cause(entry, cause, setup, tester).identity == cause.identity
                and _is_present(entry, tvm, setup, tester)
            ):
                return entry
        return None

    def resembling(self, cause: Cause) -> str:
        """For a reader, who may find that the two are one bug."""

        def shared(entry: Entry) -> int:
            theirs = entry.cause.likeness if entry.cause else ()
            pairs = zip(cause.likeness, theirs, strict=False)
            return sum(a == b and a not in ("", UNKNOWN) for a, b in pairs)

        def is_alike(entry: Entry) -> bool:
            if not cause.silent:
                return entry.symptom.fault_class == cause.symptom
            place = entry.cause and (entry.cause.step, entry.cause.operator)
            return entry.symptom.silent and place == (cause.step, cause.operator)

        best = max(filter(is_alike, self.entries), key=shared, default=None)
        return (best.merged_into or best.id) if best else ""

    def unused(self, signature: str) -> str:
        """For a new bug that reads like a known one."""
        taken = {each for entry in self.entries for each in entry.signatures}
        variants = (f"{signature} (cause {n})" for n in range(2, len(taken) + 3))
        return next(each for each in (signature, *variants) if each not in taken)

    def _owner(self, name: str) -> Entry | None:
        own = (each for each in self.entries if each.id.endswith(f"-{self.owners.get(name)}"))
        others = (each for each in self.entries if each.cause and each.cause.identity == name)
        return next(own, None) or next(others, None)


def _cause(entry: Entry, like: Cause, setup: Setup, tester: Tester) -> Cause:
    """An entry of format 1 has none, until a failure comes that it could explain."""
    if entry.cause:
        return entry.cause.but(operator=entry.cause.operator or operators_of(entry.case))
    bare = Cause(symptom=entry.symptom.fault_class, silent=entry.symptom.silent)
    if not entry.symptom.is_like(like.symptom) or has_foreign_code(entry):
        return bare
    if not (outcome := tester.judge(entry.case, setup)).shows(entry.symptom):
        return bare
    diagnosis = tester.diagnose(entry.case, outcome, setup, "part")
    change = like.change * bool(entry.found_with.patches)
    return cause_of(entry.symptom, entry.case, diagnosis, change=change)


def _is_present(entry: Entry, tvm: str, setup: Setup, tester: Tester) -> bool:
    """A TVM that passes an entry's own case has some other bug."""
    if entry.flaky_rate or entry.kind == "hang":
        return True
    # It has been found to be no bug of the TVM that it was stored for.
    if {each.symptom for each in entry.outcomes if each.tvm == entry.evidence.tvm} == {""}:
        return False
    if has_foreign_code(entry):
        here = tvm, tuple(map(str, setup.patches))
        records = (each for each in entry.outcomes if (each.tvm, each.patches) == here)
        return any(entry.symptom.is_like(each.symptom) for each in records)
    # Its case may need another card, or a fix to get as far as its bug.
    setups = setup, setup.simulated, setup.but(fixes=entry.found_with.fixes or setup.fixes)
    outcomes = (tester.judge(entry.case, each) for each in dict.fromkeys(setups))
    return any(outcome.shows(entry.symptom) for outcome in outcomes)
