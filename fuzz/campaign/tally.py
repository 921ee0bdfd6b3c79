"""What a journal adds up to. It depends on the records alone, so resuming rebuilds it exactly."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from oracles.outcome import SIMULATOR
from oracles.verdicts import VERDICTS
from triage.corpus.runs import (
    Around,
    AroundSummary,
    CaseRecord,
    CaseRow,
    CupyCount,
    Effect,
    FindingRow,
    Reach,
    Settings,
    Summary,
    TriageRecord,
)
from triage.corpus.store import Corpus
from triage.reports.parts import part_of

_DOUBTS_KEPT = 5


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
        # Failures that are not yet through triage, by index.
        self.pending: dict[int, CaseRecord] = {}
        self._old_ids = set(settings.known_at_start)
        self._judged_by: Counter[str] = Counter()
        self._quick = 0
        self._cupy_failures = 0
        self.mended: Counter[str] = Counter()
        self._families: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._unrepeated: Counter[str] = Counter()
        self._doubts: Counter[str] = Counter()
        self._reached: Counter[tuple[str, str]] = Counter()
        self._compared: Counter[tuple[str, str]] = Counter()
        # With --around: the cases that have an effect, by index.
        self._neighbours: dict[int, CaseRecord] = {}

    @property
    def cupy(self) -> CupyCount:
        return CupyCount(judged=self._judged_by["cupy"], failed=self._cupy_failures)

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
        if record.verdict == "inconclusive":
            self._doubts[f"{record.family}: {record.reason}"] += 1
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
        if record.effect:
            self._neighbours[record.case] = record
        if record.chosen:
            self.pending[record.case] = record
        elif around := self.settings.around:
            if record.effect == "unmended" and around.id in self.corpus.entries:
                signature = self.corpus.entries[around.id].signatures[0]
                self._hit(signature, record.case, record.elapsed_s)
        elif record.symptom and not record.silent:
            # The journal of an earlier release counts a failure that it passes over by its message.
            self._hit(record.symptom, record.case, record.elapsed_s)

    def _add_triage(self, record: TriageRecord) -> None:
        self.reducing_s += record.took_s
        failure = None if record.triaged is None else self.pending.pop(record.triaged)
        if record.error:
            self.harness_errors += 1
        elif failure and not record.signatures:
            self._unrepeated[failure.symptom] += 1
            self._neighbours.pop(failure.case, None)
        for signature in record.signatures:
            self._hit(signature, record.triaged, (failure or record).elapsed_s)
            if failure and (effect := self._effect_of(signature)):
                self._neighbours.setdefault(failure.case, failure.but(effect=effect))

    def _effect_of(self, signature: str) -> Effect:
        """On a neighbour that has this bug, which an earlier try of the change may have stored."""
        settings, entry = self.settings, self.corpus.matching(signature)
        if not (settings.around and entry):
            return ""
        if entry.id == settings.around.id:
            return "unmended"
        needs_a_patch = entry.found_with.patches and not entry.shows_on_stock
        before = (settings.baseline or settings.environment).label
        needs_this_tvm = entry.evidence.tvm == settings.environment.label != before
        return "broken" if entry.change or needs_a_patch or needs_this_tvm else ""

    def _around(self, around: Around) -> AroundSummary:
        def rows(effect: Effect) -> tuple[CaseRow, ...]:
            records = (r for _, r in sorted(self._neighbours.items()) if r.effect == effect)
            return tuple(CaseRow(case=each.case, title=each.title) for each in records)

        return AroundSummary(
            name=around.name,
            id=around.id,
            is_changed=self.settings.setup.is_changed or self.settings.baseline is not None,
            entries=around.entries,
            broken=rows("broken"),
            unmended=rows("unmended"),
        )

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
                part=part_of(entry.blame.culprit, entry.blame.file) if entry.blame else "",
                first_case=hits.first_case,
                first_seen_s=hits.first_seen_s,
            )
        return sorted(rows.values(), key=lambda row: not (row.new or row.regression))

    def summary(self, *, interrupted: bool, inherited_pending: int = 0) -> Summary:
        findings = self.findings()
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
            unrepeated=dict(self._unrepeated.most_common()),
            mended=dict(self.mended.most_common()),
            pending=len(self.pending) + inherited_pending,
            ignored_hits=sum(row.count for row in findings if row.status == "ignored"),
            untriaged_entries=sum(e.status == "new" for e in self.corpus.entries.values()),
            families={family: dict(counts) for family, counts in sorted(self._families.items())},
            reached=reached,
            doubts=dict(self._doubts.most_common(_DOUBTS_KEPT)),
            left_out=self.settings.left_out,
            since=self.settings.since,
            around=self.settings.around and self._around(self.settings.around),
        )
