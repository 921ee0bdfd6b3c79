"""Further runs of one build, for a device on which a run costs far less than a compile."""

import math
from random import Random
from typing import Any

from generators.arithmetic import Undefined
from generators.case import Case
from generators.inputs import Fill, sizes_of
from generators.programs.graph import Graph

REFILLS = 3
# Lengths and batches as users have them, and one past the limit of a grid's y and z.
REAL_SIZES = (77, 128, 197, 577, 1024, 1500, 2048, 4096, 16384, 65537)
# In any one tensor. The references still run on the CPU, at a few milliseconds an operator.
MOST_ELEMENTS = 2**18
_RANDOM_MODES = ("whole", "sparse", "real", "distinct", "special")


def with_more_runs(case: Case, random: Random) -> Case:
    """Only where numpy is the judge: it is quick, and it can say which runs are defined."""
    if case.program.oracle != "numpy":
        return case
    for sizes in _real_sizes(case, random):
        if _is_defined(case.but(reruns=(sizes,))):
            case = case.but(reruns=(*case.reruns, sizes))
    fills = {
        tensor.name: tensor.data
        for tensor in case.inputs
        if isinstance(tensor.data, Fill) and tensor.data.mode in _RANDOM_MODES
        if tensor.size and not tensor.constant
    }
    refills = [
        {name: fill.but(seed=random.getrandbits(32)) for name, fill in fills.items()}
        for _ in range(REFILLS * bool(fills))
    ]
    return case.but(refills=[each for each in refills if _is_defined(case.refilled(each))])


def _real_sizes(case: Case, random: Random) -> list[dict[str, int]]:
    """One run for each symbol, at a size that keeps every tensor within bounds."""
    runs = []
    for symbol, own in sizes_of(case.inputs).items() if isinstance(case.program, Graph) else ():
        small = max(own, 2)
        try:
            before, after = (_elements(case, {symbol: size}) for size in (small, 2 * small))
        except Undefined:
            continue
        growth = [(a, math.log2(b / a)) for a, b in zip(before, after, strict=True) if 0 < a < b]
        fitting = [
            size
            for size in REAL_SIZES
            if size > own and all(a * (size / small) ** k <= MOST_ELEMENTS for a, k in growth)
        ]
        runs += [{symbol: random.choice(fitting[-3:])}] if fitting else []
    return runs


def _elements(case: Case[Any], sizes: dict[str, int]) -> list[int]:
    return [value.array.size for value in case.program.values_on(case.inputs, **sizes).values()]


def _is_defined(case: Case) -> bool:
    try:
        case.output_types()
    except Undefined:
        return False
    return True
