"""Moves a run's cases toward the families, operators, dtypes and pipelines that still teach."""

from collections import defaultdict
from dataclasses import dataclass

from generators.ops import OPS
from generators.plan import MOST_EMPHASIS, USUAL_EMPHASIS, Emphasis
from triage.corpus.runs import CaseRecord

# Consecutive cases that share a plan.
EPOCH = 50
# A symptom that the run has not met is worth this many kinds of new combination.
_NEW_SYMPTOM = 12
# What an epoch counts for, against the next.
_DECAY = 0.95
# Each choice starts with some work at twice the average yield, so that the untried comes first.
_PRIOR_WORK, _PRIOR_YIELD = 4, 2
# Charged, in small cases, for a failure that has to be looked into or that the run has met.
_FAILURE_WORK = 2
# Compiling this much PTX takes about as long as all the rest of a small case.
_PTX_BYTES_PER_CASE = 15_000
# In epochs: what 256 cores get through while one case runs out of time.
_MAX_LAG = 1000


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
        self._accounts: defaultdict[str, _Account] = defaultdict(
            _Account, {f"operator {name}": _Account() for name in OPS}
        )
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
        is_new = bool(record.symptom) and not record.silent and record.symptom not in self._symptoms
        is_stale = bool(record.symptom) and not is_new
        self._symptoms.add(record.symptom)
        kinds = 0 if is_stale else len({each.partition(" ")[0] for each in record.novel})
        work = 1 + record.ptx_bytes / _PTX_BYTES_PER_CASE + _FAILURE_WORK * is_stale
        self._all.taught += kinds + _NEW_SYMPTOM * is_new
        self._all.work += work
        for choice in _choices(record):
            account = self._accounts[choice]
            # More of an operator that has just failed would mostly fail in the same way.
            account.taught += kinds + _NEW_SYMPTOM * (is_new and not choice.startswith("operator"))
            account.work += work
        if (record.case + 1) % EPOCH == 0:
            self._close_epoch()

    def _close_epoch(self) -> None:
        average = self._all.taught / self._all.work or 1
        emphasis = []
        for choice, account in sorted(self._accounts.items()):
            taught = account.taught / average + _PRIOR_WORK * _PRIOR_YIELD
            relative = taught / (account.work + _PRIOR_WORK)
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
