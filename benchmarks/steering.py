"""Distinct bugs of steered and unsteered runs on stock TVM, at equal processor time.

    python -m benchmarks.steering FOLDER [--minutes 15] [--seeds 21 22 23 24 25]

The two runs of a seed start together, on one corpus.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.equal_time import bugs, campaign, signatures_within
from triage.corpus.store import Corpus

ARMS = {"steered": (), "unsteered": ("--no-steer",)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 26))
    options = parser.parse_args()
    folder, cpu_s = options.folder, 60 * options.minutes
    for seed in options.seeds:
        with ThreadPoolExecutor() as threads:
            runs = [
                threads.submit(
                    campaign, folder / f"{arm}-{seed}", folder / "corpus", seed, cpu_s, *flags
                )
                for arm, flags in ARMS.items()
            ]
        for arm, run in zip(ARMS, runs, strict=True):
            run.result()
            cases, signatures = signatures_within(folder / f"{arm}-{seed}", cpu_s)
            found = bugs(signatures, Corpus(folder / "corpus"))
            print(f"seed {seed}, {arm}: {len(found)} bugs in {cases} cases", flush=True)


if __name__ == "__main__":
    main()
