"""Hunts on stock TVM that stop at a given processor time, and the bugs that they found.

A hunt has one sandbox and a run's two tiers, and sees no corpus. Afterwards, and free of charge,
its failures are sorted into causes by the triage that a run uses.
"""

import json
import time

from pydantic import TypeAdapter

from fuzz.campaign import tasks
from fuzz.campaign.backlog import Failure
from fuzz.campaign.findings import known_in
from fuzz.sandbox.client import Sandbox
from generators.build import ARCHITECTURES
from generators.families import draw_case
from generators.family_rows import FAMILIES
from oracles.outcome import Setup
from triage.corpus.store import Corpus

STOCK = Setup(fixes=False)
# The number of cases, and each failure with the processor time at which it came.
# Without the config, a NaN among a case's inputs is written as null.
HUNT = TypeAdapter(tuple[int, list[tuple[float, Failure]]], config=Failure.model_config)


class Hunter:
    """Draws from all the families, with their usual weights."""

    # Spent in other processes than this one and the sandbox.
    extra_cpu_s = 0.0

    def __init__(self, seed, folder):
        self.seed, self.folder = seed, folder

    def draw(self, index):
        return draw_case([*FAMILIES], self.seed, index)

    def learn(self, record):
        pass


def hunt(hunter, cpu_s, stock=STOCK):
    # To confirm one hang would take most of a hunt, so hangs are not counted.
    setup = stock.but(impatient=True)
    source = tasks.Source((), hunter.seed, 1, setup, quick=True)
    # A short hunt would otherwise spend a quarter of its time on NVRTC's headers.
    arch, start = ARCHITECTURES[hunter.seed % len(ARCHITECTURES)], time.process_time()
    index, failures = 0, []
    with Sandbox() as sandbox:
        while True:
            family, case = hunter.draw(index)
            case = case.for_at_least(arch)
            record, _, outcome, _ = tasks.try_case(sandbox, source, index, family, case)
            spent = time.process_time() - start + sandbox.cpu_s + hunter.extra_cpu_s
            if spent > cpu_s:
                return index, failures
            hunter.learn(record)
            if record.verdict == "harness-error":
                print(f"harness error in {family}: {outcome.traceback or outcome.message}")
            if outcome.symptom and outcome.symptom.kind != "hang":
                failures.append((round(spent, 1), Failure(case=case, outcome=outcome, setup=stock)))
            index += 1


def signatures_of(failures, corpus_folder):
    """New bugs get their entries."""
    found = []
    with Sandbox() as sandbox:
        corpus = Corpus(corpus_folder)
        for spent, failure in failures:
            triaged = tasks.triage(sandbox, failure, known_in(corpus))
            print(triaged.error, end="")
            stored = [each.store(corpus)[0] for each in triaged.found]
            # The other bugs that a reduction meets are not the hunter's.
            found += [(spent, signature) for signature in stored[:1]]
    return found


def stored_hunt(kind, seed, cpu_s, folder):
    """Its file. One that `folder` has is not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (path := folder / f"{kind.__name__}-{seed}-{cpu_s:g}.json").exists():
        path.write_bytes(HUNT.dump_json(hunt(kind(seed, folder), cpu_s)))
    return path


def result(kind, seed, cpu_s, folder):
    """The number of cases, and when each bug was first met."""
    path = stored_hunt(kind, seed, cpu_s, folder)
    cases, failures = HUNT.validate_json(path.read_bytes())
    if not (signed := path.with_suffix(".sorted.json")).exists():
        signed.write_text(json.dumps(signatures_of(failures, folder / "corpus")))
    corpus, bugs = Corpus(folder / "corpus"), {}
    for spent, signature in json.loads(signed.read_text()):
        entry = corpus.matching(signature)
        if not entry or entry.status not in ("ignored", "duplicate"):
            bugs.setdefault(entry.id if entry else signature, spent)
    return cases, bugs


def compare(kinds, seeds, cpu_s, folder):
    """Prints a row for each kind of hunter, and returns each one's bugs for each seed."""
    found = {kind.__name__: [] for kind in kinds}
    for seed in seeds:
        for kind in kinds:
            cases, bugs = result(kind, seed, cpu_s, folder)
            found[kind.__name__].append(bugs)
            print(f"seed {seed}, {kind.__name__}: {len(bugs)} bugs in {cases} cases", flush=True)
    for name, hunts in found.items():
        counts = [*map(len, hunts)]
        mean, together = sum(counts) / len(counts), len(set().union(*hunts))
        print(f"{name}: {counts}, mean {mean:.1f}, {together} together")
    return found
