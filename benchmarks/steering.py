"""Distinct bugs with each kind of feedback and with none, at equal processor time.

python -m benchmarks.steering FOLDER [--minutes 4] [--seeds 21 22 23 24 25]
"""

import argparse
from functools import cache
from pathlib import Path
from random import Random

from hypothesis import HealthCheck, given, settings

from benchmarks.equal_time import STOCK, Hunter, compare
from fuzz.campaign.steering import EPOCH, Steering
from generators.families import BATCH_SIZE, STRATEGIES, draw_case
from generators.plan import FAMILIES, FAMILY_WEIGHTS, SLOW_FAMILIES, SLOW_FROM, Plan
from oracles.outcome import Patch

# Without the rest of `--reach`, which would cost these arms a tenth of their time.
ONLY_FUNCTIONS = """
import contextlib
from fuzz.tvm.reach import Probe

Probe.watching = lambda self: contextlib.nullcontext(self._traps.arm())
"""
TRAPPED = STOCK.but(patches=(Patch(name="only_functions.py", source=ONLY_FUNCTIONS),))


def new_functions(record):
    return sum(each.startswith("c++") for each in record.reached)


class Unsteered(Hunter):
    pass


class Combinations(Hunter):
    """The steering of `run`."""

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.steering = Steering()

    def draw(self, index):
        return draw_case(FAMILIES, self.seed, index, 1, self.steering.emphasis(index))

    def learn(self, record):
        self.steering.add(record.but(novel=self.steering.novel(record.novel)))


class Coverage(Combinations):
    """The same, but a case gains by the logarithm of the C++ functions that it is first to run."""

    setup, reach = TRAPPED, True

    def learn(self, record):
        gain = new_functions(record).bit_length()
        self.steering.add(record.but(novel=tuple(map(str, range(gain)))))


class Mutation(Hunter):
    """Half the cases change a few choices of one that passed and was first to run a function."""

    setup, reach = TRAPPED, True

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.random, self.rare, self.last = Random(seed), [], None

    def draw(self, index):
        random = self.random
        if self.rare and random.random() < 0.5:
            # The later, the rarer.
            [(family, batch, used)] = random.choices(self.rare, range(1, len(self.rare) + 1))
            entropy = bytearray(used + random.randbytes(8192))
            for _ in range(max(2, len(used) // 20)):
                entropy[random.randrange(len(used))] = random.randrange(256)
        else:
            names = [n for n in FAMILIES if index >= SLOW_FROM or n not in SLOW_FAMILIES]
            [family] = random.choices(names, [FAMILY_WEIGHTS[name] for name in names])
            batch, entropy = 1000 * self.seed + index // BATCH_SIZE, random.randbytes(8192)
        fuzz_one_input, drawn = sampler(family, batch)
        self.last = family, batch, fuzz_one_input(bytes(entropy))
        return (family, drawn.pop()) if drawn else self.draw(index)

    def learn(self, record):
        if record.case >= EPOCH and record.verdict == "pass" and new_functions(record):
            self.rare.append(self.last)


@cache
def sampler(family, batch):
    drawn = []

    @settings(database=None, deadline=None, suppress_health_check=list(HealthCheck))
    @given(STRATEGIES[family](Plan(batch=batch)))
    def keep(case):
        drawn.append(case)

    return keep.hypothesis.fuzz_one_input, drawn


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 26))
    options = parser.parse_args()
    arms = Unsteered, Combinations, Coverage, Mutation
    compare(arms, options.seeds, 60 * options.minutes, options.folder)


if __name__ == "__main__":
    main()
