"""Moves a run's cases toward the families, operators, dtypes and pipelines that still teach."""

from collections import defaultdict
from dataclasses import dataclass

from generators.plan import MOST_EMPHASIS, USUAL_EMPHASIS, Emphasis
from triage.runs import CaseRecord

# Consecutive cases that share a plan.
EPOCH = 50
# A symptom that the run has not met is worth this many kinds of new combination.
_NEW_SYMPTOM = 12
# What an epoch counts for, against the next.
_DECAY = 0.95
# Each choice starts with this much work at the average yield, so that one case cannot swing it.
_PRIOR_WORK = 6
# Compiling this much PTX takes about as long as all the rest of a small case.
_PTX_BYTES_PER_CASE = 15_000
_MAX_LAG = 100


@dataclass
class _Account:
    taught: float = 0
    work: float = 0


class Steering:
    """Like the tally, it depends on the journal's records alone, and on none of their timings."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._symptoms: set[str] = set()
        self._all = _Account()
        self._accounts: defaultdict[str, _Account] = defaultdict(_Account)
        # By the number of epochs that each was computed from.
        self._plans: list[Emphasis] = [()]

    def emphasis(self, index: int) -> Emphasis | None:
        """None until the cases that it depends on are in."""
        epoch = index // EPOCH
        # The lag grows with the run, so that many workers need not wait for one slow case.
        source = max(0, epoch - min(max(1, epoch // 5), _MAX_LAG))
        return self._plans[source] if source < len(self._plans) else None

    def novel(self, combinations: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(each for each in combinations if each not in self._seen)

    def add(self, record: CaseRecord) -> None:
        self._seen.update(record.novel)
        taught = len({each.partition(" ")[0] for each in record.novel})
        if record.symptom and not record.silent:
            taught = 0 if record.symptom in self._symptoms else _NEW_SYMPTOM
            self._symptoms.add(record.symptom)
        for account in (self._all, *(self._accounts[choice] for choice in _choices(record))):
            account.taught += taught
            account.work += 1 + record.ptx_bytes / _PTX_BYTES_PER_CASE
        if (record.case + 1) % EPOCH == 0:
            self._close_epoch()

    def _close_epoch(self) -> None:
        average = self._all.taught / self._all.work or 1
        emphasis = []
        for choice, account in sorted(self._accounts.items()):
            relative = (account.taught / average + _PRIOR_WORK) / (account.work + _PRIOR_WORK)
            # Squared, since yields differ less than their worth does.
            weight = min(max(round(USUAL_EMPHASIS * relative**2), 1), MOST_EMPHASIS)
            emphasis += [(choice, weight)] * (weight != USUAL_EMPHASIS)
        self._plans.append(tuple(emphasis))
        for account in (self._all, *self._accounts.values()):
            account.taught *= _DECAY
            account.work *= _DECAY


def _choices(record: CaseRecord) -> list[str]:
    """What the plan has a say in."""
    choices = [f"family {record.family}"]
    if record.family in ("graph", "zero-extent"):
        choices += [f"operator {name}" for name in record.operators]
        choices += [f"dtype {name}" for name in record.dtypes[:1]]
        choices += [f"pipeline {record.pipeline}"]
    return choices
