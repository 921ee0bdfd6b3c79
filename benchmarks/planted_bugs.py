"""Plants each bug, and reports how soon its family finds it and how many entries it becomes.

    python -m benchmarks.planted_bugs [--cases-each 5] [NAME...]

Cases take the routes that they would in a run. One counts only if it passes without the patch.
"""

import argparse
from collections import Counter

from benchmarks.bugs import BUGS, patch
from fuzz.campaign import tasks
from fuzz.sandbox.client import Sandbox
from oracles.outcome import Baseline, Setup
from triage.matching import Known
from triage.pipeline import identify

LIMIT = 2000


def failing_cases(sandbox, name, seed, limit=LIMIT):
    planted = Setup(patches=(patch(name),))
    source = tasks.Source((BUGS[name].family,), seed, 1, planted, quick=True)
    for index in range(limit):
        [(_, case, outcome, _)] = tasks.try_cases(sandbox, source, range(index, index + 1))
        if outcome.symptom and sandbox.judge(case, Setup()).verdict == "pass":
            yield index, case, outcome, planted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(BUGS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases-each", type=int, default=0, help="also reduce this many")
    options = parser.parse_args()
    signatures = {}
    with Sandbox() as sandbox:
        for name in options.names:
            wanted = range(max(options.cases_each, 1))
            found = [
                each
                for _, each in zip(wanted, failing_cases(sandbox, name, options.seed), strict=False)
            ]
            first = f"case {found[0][0] + 1}: {found[0][2]}" if found else "NOT FOUND"
            print(f"{name}: {first}", flush=True)
            signatures[name] = Counter(
                identify(case, outcome, setup.but(against=Baseline()), sandbox, Known()).signature
                for _, case, outcome, setup in found[: options.cases_each]
            )
            for signature, count in signatures[name].items():
                print(f"    {count} × {signature}", flush=True)
    if options.cases_each:
        owners = Counter(signature for each in signatures.values() for signature in each)
        single = sum(len(each) == 1 for each in signatures.values())
        shared = sum(count > 1 for count in owners.values())
        print(f"{single} of {len(signatures)} bugs are one entry; {shared} entries are shared")


if __name__ == "__main__":
    main()
