"""The CPU time that a run's own process takes for each case, with stand-ins for its sandboxes.

    python -m benchmarks.coordinator [--jobs 256] [--cases 20000]

The stand-ins answer at once, with cases and outcomes that a real sandbox has given. One case in a
hundred fails with a known bug. The steering, the journal and the files are a real run's.
"""

import argparse
import tempfile
import time
from pathlib import Path
from unittest import mock

from fuzz.campaign import findings
from fuzz.campaign.coordinator import Coordinator
from fuzz.campaign.folder import RunFolder
from fuzz.campaign.progress import Progress
from fuzz.sandbox import owners
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.pool import LocalPool
from generators.families import draw_case
from generators.family_rows import FAMILIES
from oracles.outcome import Setup
from triage.corpus.runs import Settings
from triage.corpus.store import Corpus
from triage.pipeline import Finding

RECORDED, CASES_PER_FAILURE = 60, 100


def recorded(sandbox):
    drawn = (draw_case([*FAMILIES], 1, index) for index in range(RECORDED))
    tried = ((each, sandbox.judge(each[1], Setup(quick=True))) for each in drawn)
    return [each for each in tried if not each[1].symptom]


def stand_in(sound, failing):
    class StandIn(Sandbox):
        def call(self, request):
            index = request.answer(Indexer)
            is_failing = index % CASES_PER_FAILURE == 0
            drawn, self.outcome = failing if is_failing else sound[index % len(sound)]
            return drawn

        def judge(self, case, setup):
            return self.outcome

    class Indexer:
        def draw(index, **_):
            return index

    return StandIn


def milliseconds_a_case(settings, jobs):
    with tempfile.TemporaryDirectory() as path, LocalPool(jobs, owner=owners.OwnerApart) as pool:
        folder, corpus = RunFolder(Path(path, "run")), Corpus(Path(path, "corpus"))
        folder.open(settings)
        coordinator = Coordinator(settings, folder, corpus, pool, Progress(), time.monotonic())
        before = time.process_time()
        coordinator.run()
        spent = time.process_time() - before
        summary = coordinator.summary(interrupted=False)
    assert (summary.cases, summary.harness_errors) == (settings.cases, 0)
    assert summary.findings[0].count == settings.cases // CASES_PER_FAILURE
    return 1000 * spent / summary.cases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=256)
    parser.add_argument("--cases", type=int, default=20_000)
    options = parser.parse_args()
    entry = Corpus(Path(tempfile.gettempdir(), "no-corpus")).get("5289fb")
    with Sandbox() as sandbox:
        sound, environment = recorded(sandbox), sandbox.environment(Setup())
        failing = ("matvec", entry.case), sandbox.judge(entry.case, Setup(fixes=False))
        a_case = 1000 * sandbox.cpu_s / RECORDED
    known = Finding(entry.signatures[0], entry.kind, entry.title, 1, known_as=entry.id)
    settings = Settings(
        tvm_fuzz="",
        started="",
        seed=1,
        families=tuple(FAMILIES),
        cases=options.cases,
        quick=True,
        setup=Setup(),
        environment=environment,
        corpus="",
    )
    with (
        mock.patch.object(owners, "Sandbox", stand_in(sound, failing)),
        mock.patch.object(findings, "triage", lambda *_: [findings.Found(known, {})]),
    ):
        spent = milliseconds_a_case(settings, options.jobs)
    print(f"{spent:.2f} ms a case. A real sandbox takes {a_case / spent:.0f} times as long.")


if __name__ == "__main__":
    main()
