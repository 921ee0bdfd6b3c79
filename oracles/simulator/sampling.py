"""Which blocks of a launch are run, where all of them would take too long."""

import itertools
import random

# Stretches between the first and the last. Each is a batch of its own, which has a fixed cost.
_INNER_STRETCHES = 4
MOST_STRETCHES = _INNER_STRETCHES + 2


def stretches(total: int, affordable: int) -> list[tuple[range, bool]]:
    """Every block in order, and whether it is in the sample.

    A third of the sample is at each end. The blocks of a stretch are neighbours, since a later
    kernel can use only what is known of all its operands.
    """
    end = max(affordable // 3, 1)
    inner = min(_INNER_STRETCHES, max(affordable - 2 * end, 0))
    sample, chance = [range(end)], random.Random(total)
    for n in range(inner):
        low, high = (end + (total - 2 * end) * k // inner for k in (n, n + 1))
        length = min((affordable - 2 * end) // inner, high - low)
        # Even steps could meet the same column of the grid each time.
        start = chance.randint(low, high - length)
        sample.append(range(start, start + length))
    sample.append(range(max(total - end, end), total))
    found = [(sample[0], True)]
    for before, after in itertools.pairwise(sample):
        found += [(range(before.stop, after.start), False), (after, True)]
    return found
