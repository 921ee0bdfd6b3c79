"""What a journal adds up to. It depends on the records alone, so resuming rebuilds it exactly."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from generators.case import Case
from oracles.outcome import SIMULATOR
from oracles.verdicts import VERDICTS
from triage.blame.cause import EMPTY, Cause, own_steps
from triage.corpus.runs import (
    CaseRecord,
    CupyCount,
    FindingRow,
    Reach,
    Settings,
    Summary,
    TriageRecord,
)
from triage.corpus.store import Corpus

# A silent failure is reduced while one of its operators or rules has met its symptom this few
# times, and after that ever more rarely: a common bug cannot eat the night.
_ALWAYS_REDUCED = 2
_SAMPLED = {4**power for power in range(1, 16)}


@dataclass
class _Hits:
    first_case: int | None
    first_seen_s: float
    count: int = 0


class Tally:
    def __init__(self, settings: Settings, corpus: Corpus) -> None:
        self.settings, self.corpus = settings, corpus
        self.cases, self.harness_errors = 0, 0
        self.elapsed_s, self.cpu_s, self.reducing_s = 0.0, 0.0, 0.0
        self.verdicts: Counter[str] = Counter(dict.fromkeys(VERDICTS, 0))
        self.hits: dict[str, _Hits] = {}
        # Chosen for reduction and not yet through it, by index.
        self.pending: dict[int, CaseRecord] = {}
        self._old_ids = set(settings.known_at_start)
        self.known_at_start = frozenset(
            signature
            for entry in corpus.entries.values()
            if entry.id in self._old_ids
            for signature in entry.signatures
        )
        self._judged_by: Counter[str] = Counter()
        self._quick = 0
        self._cupy_failures = 0
        self.mended: Counter[str] = Counter()
        self._families: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._unreduced: Counter[str] = Counter()
        self._unrepeated: Counter[str] = Counter()
        self._met: Counter[tuple[str, str]] = Counter()
        self._met_loudly: set[str] = set()
        self._reached: Counter[tuple[str, str]] = Counter()
        self._compared: Counter[tuple[str, str]] = Counter()

    @property
    def cupy(self) -> CupyCount:
        return CupyCount(judged=self._judged_by["cupy"], failed=self._cupy_failures)

    def needs_evidence(self, record: CaseRecord, case: Case | None) -> bool:
        """Whether its message, though it may be a known one, does not say which bug it is."""
        entry = (
            self.corpus.matching(record.symptom) if record.symptom in self.known_at_start else None
        )
        if record.introduced or entry is None or case is None or entry.status == "fixed":
            return record.introduced
        setup = self.settings.setup
        here = self.settings.environment.label, setup.fixes, ()
        is_absent = any(
            seen.setup[:3] == here and seen.verdict == "pass" for seen in entry.outcomes
        )
        is_patched = bool(entry.found_with.patches and setup.patches)
        return (is_absent and not is_patched) or _lacks_the_trigger(case, entry.cause)

    def familiarity(self, record: CaseRecord) -> int:
        """0 for what is surely new. It rises as the run meets the symptom with the case's parts."""
        is_new = record.introduced or not record.silent
        return 0 if is_new else self._times_met(record)

    def _times_met(self, record: CaseRecord) -> int:
        return 1 + min(self._met[key] for key in self._traits(record))

    def should_reduce(self, record: CaseRecord) -> bool:
        if record.verdict != "finding":
            return False
        if record.silent:
            times = self._times_met(record)
            return times <= _ALWAYS_REDUCED or times in _SAMPLED
        return record.symptom not in self._met_loudly and record.symptom not in self.known_at_start

    def add(self, record: CaseRecord | TriageRecord) -> None:
        self.elapsed_s, self.cpu_s = record.elapsed_s, record.cpu_s
        if isinstance(record, CaseRecord):
            self._add_case(record)
        else:
            self._add_triage(record)

    def _add_case(self, record: CaseRecord) -> None:
        self.cases += 1
        self._families[record.family][record.verdict] += 1
        self.mended.update(filter(None, [record.mended]))
        if record.verdict == "harness-error":
            self.harness_errors += 1
            return
        self.verdicts[record.verdict] += 1
        self._judged_by.update(record.judged_by)
        self._quick += record.quick
        if record.device != SIMULATOR and "cupy" not in record.judged_by:
            self._cupy_failures += "numpy" in record.judged_by or "cupy" in record.reason
        reached = {
            *(("operator", name) for name in record.operators),
            *(("dtype", name) for name in record.dtypes),
            *(("rule", name) for name in record.rules),
            ("pipeline", record.pipeline),
        }
        self._reached.update(reached)
        if record.verdict == "pass" or record.symptom.startswith("wrong-result"):
            self._compared.update(reached)
        if record.chosen:
            self.pending[record.case] = record
        if record.silent:
            self._met.update(self._traits(record))
            self._unreduced[record.symptom] += not record.chosen
        elif record.symptom:
            self._met_loudly.add(record.symptom)
            self._hit(record.symptom, record.case, record.elapsed_s)

    def _add_triage(self, record: TriageRecord) -> None:
        self.reducing_s += record.took_s
        failure = None if record.triaged is None else self.pending.pop(record.triaged)
        if record.error:
            self.harness_errors += 1
        elif failure and not record.signatures:
            self._unrepeated[failure.symptom] += 1
            # The next one like it may be real.
            self._met_loudly.discard(failure.symptom)
            if hits := self.hits.get(failure.symptom):
                hits.count -= not failure.silent
        # A failure that is its own signature was counted when its case was.
        counted = 1 if failure and not failure.silent else 0
        for signature in record.signatures[counted:]:
            self._hit(signature, record.triaged, (failure or record).elapsed_s)

    def _hit(self, signature: str, case: int | None, elapsed_s: float) -> None:
        hits = self.hits.setdefault(signature, _Hits(case, elapsed_s))
        hits.count += 1
        # Reductions end in any order.
        if case is not None and (hits.first_case is None or case < hits.first_case):
            hits.first_case, hits.first_seen_s = case, min(elapsed_s, hits.first_seen_s)

    def findings(self) -> list[FindingRow]:
        rows: dict[str, FindingRow] = {}
        for signature, hits in sorted(self.hits.items(), key=lambda item: item[1].first_case or 0):
            if (entry := self.corpus.matching(signature)) is None or not hits.count:
                continue
            if row := rows.get(entry.id):
                rows[entry.id] = row.but(count=row.count + hits.count)
                continue
            rows[entry.id] = FindingRow(
                id=entry.id,
                kind=entry.kind,
                signature=signature,
                title=entry.title,
                count=hits.count,
                new=entry.id not in self._old_ids,
                regression=entry.status == "fixed",
                status=entry.status,
                first_case=hits.first_case,
                first_seen_s=hits.first_seen_s,
            )
        return sorted(rows.values(), key=lambda row: not (row.new or row.regression))

    def summary(self, *, interrupted: bool, inherited_pending: int = 0) -> Summary:
        findings = self.findings()
        unstored = {s: hits.count for s, hits in self.hits.items() if not self.corpus.matching(s)}
        reached: defaultdict[str, dict[str, Reach]] = defaultdict(dict)
        for (group, name), cases in sorted(self._reached.items()):
            reached[group][name] = Reach(cases=cases, compared=self._compared[group, name])
        return Summary(
            seed=self.settings.seed,
            environment=self.settings.environment,
            baseline=self.settings.baseline,
            patches=tuple(map(str, self.settings.setup.patches)),
            interrupted=interrupted,
            cases=self.cases,
            verdicts=self.verdicts,
            harness_errors=self.harness_errors,
            judged_by=dict(self._judged_by.most_common()),
            quick=self._quick,
            cupy=self.cupy,
            elapsed_s=self.elapsed_s,
            cpu_s=self.cpu_s,
            reducing_s=round(self.reducing_s, 2),
            findings=tuple(findings),
            unreduced=dict((self._unreduced + Counter(unstored)).most_common()),
            unrepeated=dict(self._unrepeated.most_common()),
            mended=dict(self.mended.most_common()),
            pending=len(self.pending) + inherited_pending,
            ignored_hits=sum(row.count for row in findings if row.status == "ignored"),
            untriaged_entries=sum(e.status == "new" for e in self.corpus.entries.values()),
            families={family: dict(counts) for family, counts in sorted(self._families.items())},
            reached=reached,
        )

    def _traits(self, record: CaseRecord) -> set[tuple[str, str]]:
        symptom = f"{record.symptom}, introduced" if record.introduced else record.symptom
        return {(symptom, trait) for trait in (record.family, *record.operators, *record.rules)}


def _lacks_the_trigger(case: Case, cause: Cause | None) -> bool:
    """As far as that can be told with no reduction."""
    if cause is None:
        return False
    needed = {*cause.trigger} & {EMPTY} if cause.silent else {*cause.trigger}
    empty = [EMPTY for tensor in case.inputs if not tensor.size]
    return not needed <= {*empty, *case.build.config, *own_steps(case)}
