"""Measures whether a planted regression becomes one new entry, blamed on the right step.

    python -m benchmarks.regressions [--against none] [--only NAME]... [--jobs N]
    python -m benchmarks.regressions --campaign 15m [--keep DIR]
    python -m benchmarks.regressions --verify

The first checks each regression's two cases into a corpus of its own. The second plants ten at
once and lets `run` find them. The third only confirms that the cases show their regressions.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.regressions import CAMPAIGN, REGRESSIONS, joined
from benchmarks.regressions.cases import case, op, tensor
from fuzz.sandbox.client import Sandbox
from oracles.outcome import Setup
from triage import files
from triage.corpus import folders
from triage.corpus.store import Corpus

TVM_FUZZ = Path(sys.executable).with_name("tvm-fuzz")
SHIPPED = {folder.name for folder in folders.entry_folders(folders.SHIPPED)}


class Result(NamedTuple):
    swallowed: bool
    is_right: bool
    # The culprit of each new entry, by id, in the order in which the cases made them.
    entries: dict[str, str]
    seconds: float


def tvm_fuzz(*arguments, cwd):
    """Its standard output. Exit status 1 only says that it found something."""
    command = [TVM_FUZZ, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        print(f"tvm-fuzz {arguments[0]} exited {done.returncode}:\n{done.stderr}", file=sys.stderr)
    return done.stdout


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def new_entries(corpus):
    lines = json_lines(tvm_fuzz("list", "--json", "--corpus", corpus, cwd=corpus.parent))
    return {line["id"]: line["culprit"] or "" for line in lines if line["id"] not in SHIPPED}


def blames(culprit, regression):
    return regression.step.lower() in culprit.lower()


def measure(regression, against):
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.monotonic()
        corpus, patch, names = folder / "corpus", regression.patch, ("A.json", "B.json")
        (folder / patch.name).write_text(patch.source)
        for file, each in zip(names, regression.cases, strict=True):
            (folder / file).write_text(files.to_json(each))
        options = ["--patch", patch.name, "--corpus", corpus, "--save", "--json", "--jobs", 1]
        lines = json_lines(tvm_fuzz("check", "--fixes", *names, *options, *against, cwd=folder))
        seconds = time.monotonic() - start
        made = new_entries(corpus)
    by_input = {line.get("input"): line.get("id") for line in lines}
    ids = [by_input.get(file) for file in names]
    entries = {each: made[each] for each in ids if each in made} | made
    return Result(
        swallowed=any(not each or each in SHIPPED for each in ids),
        is_right=blames(next(iter(entries.values()), ""), regression),
        entries=entries,
        seconds=seconds,
    )


def one_by_one(regressions, against, jobs):
    results = []
    with ThreadPoolExecutor(jobs) as pool:
        measured = pool.map(lambda each: measure(each, against), regressions)
        for regression, result in zip(regressions, measured, strict=True):
            results.append(result)
            entries = ", ".join(f"{each} ({culprit})" for each, culprit in result.entries.items())
            print(
                f"{regression.name:32} {regression.step:24}"
                f" {'SWALLOWED' if result.swallowed else 'new':9}"
                f" {'right step' if result.is_right else 'WRONG STEP'}"
                f" {result.seconds:4.0f} s  {entries or 'no entry'}",
                flush=True,
            )
    count, right = len(results), sum(result.is_right for result in results)
    print(f"swallowed: {sum(result.swallowed for result in results)} of {count}")
    print(f"blamed on the right step: {right} of {count} ({right / count:.0%})")
    print(f"entries per regression: {sum(len(r.entries) for r in results) / count:.2f}")


def campaign(duration, folder, options):
    corpus, patch = folder / "corpus", joined(CAMPAIGN)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / patch.name).write_text(patch.source)
    places = ["--patch", patch.name, "--corpus", corpus, "--out", folder / "run"]
    print(tvm_fuzz("run", "--time", duration, "--seed", 13, *places, *options, cwd=folder))
    entries = new_entries(corpus)
    stored = Corpus(corpus).entries
    causes = {each: [] for each in entries}
    with Sandbox() as sandbox:
        before = {each: sandbox.judge(stored[each].case, Setup()).symptom for each in entries}
        # A setup has a worker of its own, so each is used once for all the entries.
        for name in CAMPAIGN:
            setup = Setup(patches=(REGRESSIONS[name].patch,))
            for each in entries:
                if sandbox.judge(stored[each].case, setup).symptom not in (None, before[each]):
                    causes[each].append(name)
    for each, culprit in entries.items():
        unplanted = ["fails with nothing planted"] if before[each] else []
        print(f"{each} ({culprit}): {', '.join(unplanted + causes[each]) or 'none alone'}")
    found = Counter(name for names in causes.values() for name in names)
    right = sum(any(blames(entries[e], REGRESSIONS[n]) for n in causes[e]) for e in entries)
    planted = sum(map(bool, causes.values()))
    print(f"new entries: {len(entries)}, of which {planted} show a planted regression")
    print(f"blamed on the right step: {right} of {planted}")
    print(f"regressions with an entry: {len(found)} of {len(CAMPAIGN)}")
    print("with several:", ", ".join(name for name in found if found[name] > 1) or "none")
    print("with none:", ", ".join(name for name in CAMPAIGN if name not in found) or "none")


def verify(regressions):
    """Returns how many regressions are not what they claim to be."""
    harmless, broken = case(op("negative", tensor(5))), 0
    with Sandbox() as sandbox:
        unplanted = [[sandbox.judge(each, Setup()) for each in r.cases] for r in regressions]
        for regression, before in zip(regressions, unplanted, strict=True):
            planted = Setup(patches=(regression.patch,))
            after = [sandbox.judge(each, planted) for each in regression.cases]
            spared = [
                sandbox.judge(harmless, setup) for setup in (planted, planted.but(fixes=False))
            ]
            kinds = [outcome.symptom.kind if outcome.symptom else "none" for outcome in after]
            expected = {"crash"} if regression.crashes_like else {"wrong-result", "memory", "race"}
            holds = set(kinds) <= expected and all(o.verdict == "pass" for o in before + spared)
            broken += not holds
            print(f"{regression.name:32} {'ok' if holds else 'BROKEN':6}", *kinds, flush=True)
            if not holds:
                for outcome in before + after + spared:
                    print("   ", outcome.verdict, outcome.message[:200])
    return broken


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--against", help="passed on to tvm-fuzz")
    parser.add_argument("--only", action="append", choices=REGRESSIONS, metavar="NAME")
    parser.add_argument("--jobs", type=int, help="regressions at a time, or a campaign's jobs")
    parser.add_argument("--campaign", metavar="TIME")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for a campaign's corpus and run")
    parser.add_argument("--verify", action="store_true")
    options = parser.parse_args()
    if options.keep and options.keep.exists() and any(options.keep.iterdir()):
        parser.error(f"{options.keep} is not empty, and what it holds would be counted")
    against = ["--against", options.against] if options.against else []
    chosen = [REGRESSIONS[name] for name in options.only or REGRESSIONS]
    if options.verify:
        sys.exit(bool(verify(chosen)))
    elif options.campaign:
        jobs = ["--jobs", options.jobs] if options.jobs else []
        with tempfile.TemporaryDirectory() as scratch:
            campaign(options.campaign, Path(options.keep or scratch).resolve(), against + jobs)
    else:
        one_by_one(chosen, against, options.jobs or 1)


if __name__ == "__main__":
    main()
