"""Hunts on earlier releases of stock TVM, and lists the causes that a later one has mended.

    python -m benchmarks.recall FOLDER [--hunts 12] [--minutes 10]

Each hunt has that much processor time, and one that FOLDER has is not made again. Then, free of
charge, the first failures of each kind are tried on the pinned release. `upstream_fixes.py` says
which kinds are which of upstream's fixes.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.equal_time import HUNT, STOCK, hunt
from benchmarks.steering import Combinations
from benchmarks.upstream_fixes import FIXES, MENDED
from fuzz.sandbox.client import Sandbox
from generators.programs.onnx.model import every_node

# Most of upstream's fixes came after the first.
RELEASES = ("0.25.0.post1", "0.25.0.post1", "0.26.0")
FIRST_SEED = 2501
TRIED_OF_A_KIND = 2
# They only bring an ONNX operator its operands, or read its result.
AROUND = {"Add", "Cast", "Concat", "Constant", "Identity", "If", "Neg", "Not", "Sub", "Unsqueeze"}


class Counting(Combinations):
    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.verdicts = Counter()

    def learn(self, record):
        super().learn(record)
        self.verdicts[record.verdict] += 1
        if record.verdict == "inconclusive":
            self.verdicts[f"inconclusive in {record.family}: {record.reason[:60]}"] += 1


def kind_of(failure):
    """A message tells most crashes apart, but not those of an importer, or a silent failure."""
    case, symptom = failure.case, failure.outcome.symptom
    names = {*case.program.traits()}
    if case.program.is_onnx:
        names = {node.op_type for node in every_node(case.program.proto().graph)}
        names = (names - AROUND or names) | ({"kept"} if case.build.keeps_parameters else set())
    is_general = symptom.silent or case.program.is_onnx or case.program.type == "torch"
    return f"{symptom} | {case.program.type} {' '.join(sorted(names)) * is_general}"


def mended_in(number, cpu_s, folder):
    """The verdicts of one hunt, and when it first met each kind. A mended one is marked."""
    release, seed = RELEASES[number % len(RELEASES)], FIRST_SEED + number
    raw, done = (folder / f"{seed}-{cpu_s:g}.{part}.json" for part in ("hunt", "mended"))
    if not raw.exists():
        hunter = Counting(seed, folder)
        found = HUNT.dump_json(hunt(hunter, cpu_s, STOCK.but(tvm=release)))
        raw.with_suffix(".verdicts").write_text(json.dumps(hunter.verdicts))
        raw.write_bytes(found)
    failures = HUNT.validate_json(raw.read_bytes())[1]
    if not done.exists():
        tries, mended = Counter(), {}
        with Sandbox() as sandbox:
            for spent, failure in failures:
                tries[kind := kind_of(failure)] += 1
                if kind not in mended and tries[kind] <= TRIED_OF_A_KIND:
                    later = sandbox.judge(failure.case, STOCK.but(quick=True, impatient=True))
                    mended |= {kind: spent} if later.verdict == "pass" else {}
        done.write_text(json.dumps(mended))
    # A crash that was mended may only give way to another bug, so the others are kept too.
    met = {kind_of(failure): spent for spent, failure in reversed(failures)}
    met |= {kind + MENDED: spent for kind, spent in json.loads(done.read_text()).items()}
    return release, json.loads(raw.with_suffix(".verdicts").read_text()), met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--hunts", type=int, default=12)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    one = partial(mended_in, cpu_s=60 * options.minutes, folder=options.folder)
    first_met, verdicts = {}, defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for number, (release, counts, met) in enumerate(pool.map(one, range(options.hunts))):
            verdicts[release].update(counts)
            for kind, spent in met.items():
                first_met.setdefault(kind, number * options.minutes + spent / 60)
    for kind, minute in sorted(first_met.items()):
        if kind.endswith(MENDED):
            print(f"{minute:6.1f}  {kind}")
    for release, counts in verdicts.items():
        print(f"\n{release}", *(f"{n:6}  {name}" for name, n in counts.most_common(16)), sep="\n")
    print()
    found = []
    for number, fix in FIXES.items():
        minutes = [m for kind, m in first_met.items() if fix.kinds and re.search(fix.kinds, kind)]
        state = f"found after {min(minutes):.1f} minutes" if minutes else "not found"
        print(f"#{number}: {state}{fix.obstacle and ', since '}{fix.obstacle}")
        found += sorted(minutes)[:1]
    for hunts in range(1, options.hunts + 1):
        minute = hunts * options.minutes
        print(f"{sum(each <= minute for each in found)} of {len(FIXES)} after {minute:g} minutes")


if __name__ == "__main__":
    main()
