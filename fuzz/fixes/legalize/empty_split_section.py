"""topi.split wants strictly increasing cut points, so it refuses an empty section."""

import itertools
from typing import Any

from tvm import te

from fuzz.fixes.kit import around
from fuzz.fixes.legalize._helpers import constant_of

ENTRY = "06738b"
FAULT = "include/tvm/topi/transform.h", "split_indices_array"


def section_starts(data: Any, cuts: Any, axis: int) -> list[Any]:
    if isinstance(cuts, int):
        return [(data.shape[axis] + cuts - 1) // cuts * n for n in range(cuts)]
    return [0, *cuts]


def repeats_a_cut(data: Any, cuts: Any, axis: int) -> bool:
    starts = map(constant_of, section_starts(data, cuts, axis))
    return any(a is not None and a == b for a, b in itertools.pairwise(starts))


@around("tvm.topi.cpp:split", when=repeats_a_cut)
def with_empty_sections(usual: Any, data: Any, cuts: Any, axis: int) -> Any:
    axis %= data.ndim

    def section(start: Any, end: Any) -> Any:
        shape = [*data.shape[:axis], end - start, *data.shape[axis + 1 :]]
        return te.compute(
            shape, lambda *i: data(*i[:axis], i[axis] + start, *i[axis + 1 :]), "T_split"
        )

    edges = [*section_starts(data, cuts, axis), data.shape[axis]]
    return list(itertools.starmap(section, itertools.pairwise(edges)))
