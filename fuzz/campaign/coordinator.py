"""Keeps a pool busy, and commits its results in an order that does not depend on timing."""

import collections
import contextlib
import functools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from fuzz.campaign import tasks
from fuzz.campaign.backlog import Backlog, Failure
from fuzz.campaign.findings import known_in
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.progress import Progress
from fuzz.campaign.steering import EPOCH, Steering
from fuzz.campaign.tally import Tally
from fuzz.output import note, reader_gone
from fuzz.sandbox.pool import Pool
from generators.aim import as_emphasis
from generators.plan import Emphasis
from triage import files
from triage.corpus.runs import CaseRecord, Settings, Summary, TriageRecord
from triage.corpus.store import Corpus, read_stored
from triage.errors import BrokenEnvironment, last_line

# Cases in one task: enough to hide a cluster's latency, few enough to lose little at a stop.
_CHUNK = 4
# Results wait in memory for a slower one before them; this many is a minute of 256 cores.
_MAX_WAITING = 50_000
_TICK_S = 0.2
# A reduction and its entry take some minutes at worst.
_CLOSING_SHARE, _LONGEST_CLOSING_S = 0.1, 600


class Coordinator:
    def __init__(
        self,
        settings: Settings,
        folder: RunFolder,
        corpus: Corpus,
        pool: Pool,
        progress: Progress,
        started: float,
    ) -> None:
        """`started` is when this process began, on the monotonic clock: start-up counts too."""
        self.settings, self.folder, self.corpus = settings, folder, corpus
        self.pool, self.progress = pool, progress
        self.stop = threading.Event()
        self.tally, self._steering = Tally(settings, corpus), Steering()
        for record in folder.records():
            self._count(record)
        self._epoch, self._earlier_cpu_s = started - self.tally.elapsed_s, self.tally.cpu_s
        self._source = tasks.Source(
            settings.families,
            settings.seed,
            settings.scale,
            settings.setup,
            arch=settings.arch,
            reach=settings.reach,
            quick=settings.quick,
            around=settings.around,
        )
        self._backlog, self._known = Backlog(corpus), known_in(corpus)
        self._next = self.tally.cases
        self._waiting: dict[int, tasks.Tried] = {}
        # Failures that are queued or being reduced, by name, with their index if they are ours.
        self._failures: dict[str, tuple[Failure, int | None]] = {}
        self._queued: collections.deque[str] = collections.deque()
        self._running, self._has_warned_of_cupy = 0, False
        self._done: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def run(self) -> None:
        """Until the budget is spent or `stop` is set. Failures that wait go to the backlog."""
        try:
            if self.settings.reduce:
                self._take_up_unfinished()
            while not (self.stop.is_set() or reader_gone.is_set() or self._is_out_of_time()):
                while self._running < self.pool.slots and self._submit_next():
                    pass
                if not self._running and self.pool.slots:
                    break
                with contextlib.suppress(queue.Empty):
                    self._done.get(timeout=_TICK_S)()
                self._update_clock()
                self.progress.tick(self.tally)
        finally:
            self.pool.close()
            self._update_clock()
            # Another run has the entry's fix on, so a neighbour waits for --resume alone.
            for failure, _ in () if self.settings.around else self._failures.values():
                self._backlog.save(failure)

    def summary(self, *, interrupted: bool) -> Summary:
        inherited = sum(index is None for _, index in self._failures.values())
        return self.tally.summary(interrupted=interrupted, inherited_pending=inherited)

    def _take_up_unfinished(self) -> None:
        waiting = {self.folder.path / _failure_file(index) for index in self.tally.pending}
        # A kill can come between such a file and its line in the journal.
        for stale in {*self.folder.path.glob(_failure_file("*"))} - waiting:
            stale.unlink()
        for index in self.tally.pending:
            self._enqueue(read_stored(Failure, self.folder.path / _failure_file(index)), index)
        settings = self.settings
        if settings.around:
            return
        failures, problems = self._backlog.load(settings.setup, settings.environment.label)
        for path, failure in failures.items():
            # A resumed run meets its own failures in the backlog too.
            if failure.name in self._failures:
                continue
            if failure.case.program.is_code and not failure.draw:
                problems.append(
                    f"{path} holds a script, so only its own run's --resume takes it up."
                )
            else:
                self._enqueue(failure, None)
        for problem in problems:
            note(f"warning: {problem}")

    def _is_out_of_time(self) -> bool:
        seconds = self.settings.seconds
        return seconds is not None and time.monotonic() - self._epoch >= seconds

    def _is_closing(self) -> bool:
        """The last of the time is kept for the reductions that the last cases will need."""
        seconds = self.settings.seconds
        if seconds is None or not self.settings.reduce:
            return False
        kept = min(_CLOSING_SHARE * seconds, _LONGEST_CLOSING_S)
        return time.monotonic() - self._epoch >= seconds - kept

    def _update_clock(self) -> None:
        self.tally.elapsed_s = round(time.monotonic() - self._epoch, 2)
        self.tally.cpu_s = round(self._earlier_cpu_s + time.process_time() + self.pool.cpu_s, 2)

    def _submit_next(self) -> bool:
        if self._queued:
            name = self._queued.popleft()
            commit = functools.partial(self._commit_triage, name)
            failure, index = self._failures[name]
            is_stored_code = index is None and failure.case.program.is_code
            if around := self.settings.around:
                # A stored setup does not say which fixes are off.
                failure = failure.but(setup=failure.setup.but(without_fixes=around.fixes))
                self._submit(commit, tasks.triage_neighbour, failure, self._known, around.id)
            else:
                task = tasks.triage_redrawn if is_stored_code else tasks.triage
                self._submit(commit, task, failure, self._known)
            return True
        if self._is_closing():
            return False
        end = min(self._next + _CHUNK, (self._next // EPOCH + 1) * EPOCH)
        indices = range(self._next, min(end, self.settings.cases or end))
        emphasis = self._emphasis(self._next)
        if not indices or emphasis is None or len(self._waiting) >= _MAX_WAITING:
            return False
        self._next = indices.stop
        source = self._source._replace(emphasis=emphasis + as_emphasis(self.settings.aim))
        self._submit(self._commit_cases, tasks.try_cases, source, indices)
        return True

    def _emphasis(self, index: int) -> Emphasis | None:
        return self._steering.emphasis(index) if self.settings.steer else ()

    def _submit(
        self, commit: Callable[[Any], None], task: Callable[..., Any], *arguments: Any
    ) -> None:
        def finish(future: Future[Any]) -> None:
            self._running -= 1
            commit(future.result())

        self._running += 1
        future = self.pool.submit(task, *arguments)
        future.add_done_callback(lambda done: self._done.put(functools.partial(finish, done)))

    def _commit_cases(self, results: list[tasks.Tried]) -> None:
        self._waiting |= {tried.record.case: tried for tried in results}
        while tried := self._waiting.pop(self.tally.cases, None):
            record, case, outcome, draw = tried
            self._require_the_same_tvm(outcome.tvm)
            record = record.but(
                chosen=record.verdict == "finding" and record.effect != "unmended",
                novel=self._steering.novel(record.novel),
                plan=() if record.case % EPOCH else self._emphasis(record.case),
            )
            is_error = record.verdict == "harness-error"
            if case and (is_error or record.chosen or record.effect or not self.settings.reduce):
                self.folder.keep(str(record.case), case)
            if is_error:
                self._report_error(record.case, outcome.traceback or outcome.message)
            if case and record.chosen and self.settings.reduce:
                setup = self.settings.setup.but(device=record.device)
                failure = Failure(case=case, outcome=outcome, setup=setup, draw=draw)
                self.folder.write(_failure_file(record.case), files.to_json(failure))
                self._enqueue(failure, record.case)
            self._journal(record)
        if not self._has_warned_of_cupy and (warning := self.tally.cupy.warning):
            self._has_warned_of_cupy = True
            note(f"warning: {warning}")

    def _require_the_same_tvm(self, label: str) -> None:
        """A sandbox that starts again loads the files as they are by then."""
        if label not in ("", began := self.settings.environment.label):
            raise BrokenEnvironment(
                f"TVM has changed during the run, from {began} to {label}. Start a new run."
            )

    def _enqueue(self, failure: Failure, index: int | None) -> None:
        name = failure.name
        if name in self._failures and self._failures[name][1] is not None:
            name += f"-{index}"
        if name not in self._failures:
            self._queued.append(name)
        self._failures[name] = failure, index

    def _commit_triage(self, name: str, triaged: tasks.Triaged) -> None:
        failure, index = self._failures[name]
        stored = [found.store(self.corpus) for found in triaged.found]
        if any(found.finding.entry for found in triaged.found):
            self._known = known_in(self.corpus)
        for _, entry in stored:
            if entry:
                like = entry.resembles and f", resembles {entry.resembles}"
                note(f"new{like}: {entry.title}  [{entry.id}]")
        if triaged.error:
            self._report_error(failure.name if index is None else index, triaged.error)
            self.folder.keep(failure.name if index is None else str(index), failure.case)
        elif not triaged.found:
            note(f"warning: case {failure.name if index is None else index} failed only once")
        signatures = tuple(dict.fromkeys(signature for signature, _ in stored))
        error = last_line(triaged.error)
        self._journal(
            TriageRecord(triaged=index, signatures=signatures, error=error, took_s=triaged.took_s)
        )
        del self._failures[name]
        self._backlog.discard(failure)
        if index is not None:
            (self.folder.path / _failure_file(index)).unlink(missing_ok=True)

    def _report_error(self, case: int | str, text: str) -> None:
        self.folder.write(f"errors/{case}.txt", text)
        note(f"warning: harness error on case {case}: {last_line(text)}")

    def _journal(self, record: CaseRecord | TriageRecord) -> None:
        self._update_clock()
        record = record.but(elapsed_s=self.tally.elapsed_s, cpu_s=self.tally.cpu_s)
        self.folder.append(record)
        self._count(record)

    def _count(self, record: CaseRecord | TriageRecord) -> None:
        self.tally.add(record)
        if isinstance(record, CaseRecord):
            self._steering.add(record)


def _failure_file(index: int | str) -> str:
    return f"pending/{index}.json"
