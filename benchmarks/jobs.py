"""How much faster several jobs are than one, on the first cases of the core families.

    python -m benchmarks.jobs [--jobs 2] [--cases 96]

It needs an idle machine.
"""

import argparse

from benchmarks.speed import through_pool
from fuzz.sandbox.pool import LocalPool


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--cases", type=int, default=96)
    options = parser.parse_args()
    indices = list(range(options.cases))
    with LocalPool(options.jobs) as pool:
        # Each sandbox builds its headers first.
        through_pool(pool, [index for index in indices for _ in range(options.jobs)])
        together = through_pool(pool, indices)[0]
        in_turn = sum(through_pool(pool, [index])[0] for index in indices)
    print(f"{options.jobs} jobs: {in_turn / together:.2f} times one")


if __name__ == "__main__":
    main()
