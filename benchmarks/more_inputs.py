"""Whether to run each compiled case again, on other values or at other sizes.

    python -m benchmarks.more_inputs [--cases 1000] [--seed 1]

A further run earns its place if it finds failures more cheaply than further cases do. It is
tried on stock TVM, on the cases that pass.
"""

import argparse
import random
from collections import Counter

from fuzz.sandbox.client import Sandbox
from generators.families import draw_case
from generators.family_rows import FAMILIES
from generators.inputs import Fill
from oracles.outcome import Setup

SETUP = Setup(fixes=False, quick=True, impatient=True)
# To time a further run takes two more tries of its case.
CASES_PER_TIMING = 8


def with_other_values(case, index):
    def refilled(tensor):
        is_made = isinstance(tensor.data, Fill) and not tensor.constant
        return tensor.but(data=tensor.data.but(seed=tensor.data.seed + 1)) if is_made else tensor

    return case.but(inputs=tuple(map(refilled, case.inputs)))


def at_other_sizes(case, index):
    sizes = random.Random(index)
    symbols = sorted({symbol for tensor in case.inputs for symbol in tensor.symbols if symbol})
    other = {symbol: sizes.choice((1, 2, 7, 32, 33, 65)) for symbol in symbols}
    return case.but(reruns=(other,)) if other else case


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    spent, tried, failed = Counter(), Counter(), Counter()
    with Sandbox() as sandbox:

        def timed(name, case):
            before = sandbox.cpu_s
            outcome = sandbox.judge(case, SETUP)
            spent[name] += sandbox.cpu_s - before
            tried[name] += 1
            failed[name] += bool(outcome.symptom)
            return outcome

        for index in range(options.cases):
            family, case = draw_case([*FAMILIES], options.seed, index)
            if timed("cases", case).verdict != "pass":
                continue
            if index % CASES_PER_TIMING == 0 and not case.reruns:
                timed("once", case), timed("twice", case.but(reruns=({},)))
            for vary in (with_other_values, at_other_sizes):
                other = vary(case, index)
                if other != case and (outcome := timed(vary.__name__, other)).symptom:
                    print(index, family, vary.__name__, outcome, other.describe(), flush=True)
    a_run = (spent["twice"] - spent["once"]) / tried["once"]
    costs = {name: a_run * tried[name] for name in ("with_other_values", "at_other_sizes")}
    for name, cost in ({"cases": spent["cases"]} | costs).items():
        rate = 60 * failed[name] / cost
        print(f"{name}: {failed[name]} of {tried[name]} fail, {cost:.0f} s, {rate:.1f} a minute")


if __name__ == "__main__":
    main()
