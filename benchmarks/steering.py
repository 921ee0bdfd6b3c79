"""Distinct bugs with steering and without, at equal processor time.

python -m benchmarks.steering FOLDER [--minutes 4] [--seeds 21 22 23 24 25]
"""

import argparse
from pathlib import Path

from benchmarks.equal_time import Hunter, compare
from fuzz.campaign.steering import Steering
from generators.families import draw_case
from generators.family_rows import FAMILIES


class Unsteered(Hunter):
    pass


class Combinations(Hunter):
    """The steering of `run`."""

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.steering = Steering()

    def draw(self, index):
        return draw_case([*FAMILIES], self.seed, index, 1, self.steering.emphasis(index))

    def learn(self, record):
        self.steering.add(record.but(novel=self.steering.novel(record.novel)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 26))
    options = parser.parse_args()
    compare((Unsteered, Combinations), options.seeds, 60 * options.minutes, options.folder)


if __name__ == "__main__":
    main()
