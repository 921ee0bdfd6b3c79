"""How often the IR interpreter agrees with the reference at every step of a case that passes.

python -m benchmarks.interpreter [--cases N] [--seed S]
"""

import argparse
import itertools
from collections import Counter

from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from generators.families import draw_case
from generators.family_rows import CORE_FAMILIES
from oracles.outcome import Setup
from triage.errors import BrokenEnvironment

# A few cases take seconds for each of their fifty steps.
BUDGET_S = 10


def audits(sandbox, families, seed, count, budget_s):
    """For each of so many passing cases, what the interpreter says after each step."""
    drawn = ((index, draw_case(families, seed, index)[1]) for index in itertools.count())
    passing = (each for each in drawn if sandbox.judge(each[1], Setup()).verdict == "pass")
    for index, case in itertools.islice(passing, count):
        try:
            yield index, case, sandbox.call(Request(Setup(), Service.audit, case, budget_s))
        except BrokenEnvironment as error:  # It ran out of time, or of memory.
            yield index, case, [("any step", f"unjudged: {error}")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=13)
    options = parser.parse_args()
    counts = Counter()
    with Sandbox() as sandbox:
        for index, case, steps in audits(
            sandbox, CORE_FAMILIES, options.seed, options.cases, BUDGET_S
        ):
            unjudged = [each for each in steps if each[1].startswith("unjudged")]
            wrong = [each for each in steps if each[1] and each not in unjudged]
            counts["judged at the last TIR"] += steps[-1] not in unjudged
            counts["judged at every step"] += not unjudged
            counts["called wrong at some step"] += bool(wrong)
            for step, said in (*wrong[:1], *unjudged[:1]):
                print(f"case {index}, {case.describe()[:60]}: after {step}, {said}", flush=True)
    for name, count in counts.items():
        print(f"{name}: {count} of {options.cases}")


if __name__ == "__main__":
    main()
