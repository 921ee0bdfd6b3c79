"""Runs the same cases on the simulator and on the card, and lists those that differ.

    python -m benchmarks.card [--cases 1000] [--seed 1] [--jobs N] [--stock]

The cases have the simulator's size and the card's architecture. The exit status is 1 if the card
shows a bug in a case that the simulator passes.
"""

import argparse
import sys
from collections import Counter

from fuzz.cli.sandboxes import SetupOptions, announce, local_pool
from fuzz.sandbox.messages import Request, Service
from generators.family_rows import FAMILIES

MISSED = "pass on the simulator and fail on the card"
# By the verdicts of the simulator and of the card.
DIFFERENCES = {
    ("pass", "finding"): MISSED,
    ("finding", "pass"): "fail only on the simulator",
    ("finding", "finding"): "fail on both, under different names",
}


def on_both(sandbox, setup, seed, index):
    _, case = sandbox.call(Request(setup, Service.draw, [*FAMILIES], seed, index, 1, ()))
    real = sandbox.judge(case, setup)
    simulated = sandbox.judge(case.built_with(arch=real.card_arch), setup.simulated)
    step = ""
    if simulated.verdict == "pass" and real.symptom:
        step = sandbox.diagnose(case.built_with(arch=real.card_arch), real, setup, "step").step
    return case, simulated, real, step


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--stock", action="store_true")
    options = parser.parse_args()
    setup, counts = SetupOptions("gpu", stock=options.stock).resolve(), Counter()
    with local_pool(setup, options.jobs, options.cases) as pool:
        announce(pool, setup)
        futures = [pool.submit(on_both, setup, options.seed, n) for n in range(options.cases)]
        by_cupy = 0
        for index, future in enumerate(futures):
            case, simulated, real, step = future.result()
            by_cupy += "cupy" in real.judged_by
            if (simulated.verdict, simulated.symptom) == (real.verdict, real.symptom):
                counts["alike"] += 1
                continue
            counts[
                DIFFERENCES.get((simulated.verdict, real.verdict), "have no verdict on one")
            ] += 1
            print(f"case {index}: {case.describe()}\n  simulator: {simulated}", flush=True)
            print(f"  card: {real}" + f"\n  culprit: {step}" * bool(step))
    said = ", ".join(f"{count} {what}" for what, count in counts.most_common())
    print(f"Of {options.cases} cases: {said}. cupy judged {by_cupy}.")
    return int(counts[MISSED] > 0)


if __name__ == "__main__":
    sys.exit(main())
