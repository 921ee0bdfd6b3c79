"""The simple operators that others are made of."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from generators.build import Pipeline
from generators.ops.op import Attrs


class BasicOperator(NamedTuple):
    # What its code looks like in CUDA. Every kernel has indices, guards and stores.
    pattern: str = ""
    attrs: Attrs = {}  # noqa: RUF012
    # Enough for two blocks, the second not full.
    shapes: dict[Pipeline, tuple[int, ...]] = {"fallback": (3, 345)}  # noqa: RUF012


# The plainest first.
BASIC_OPERATORS = {
    "negative": BasicOperator(),
    "add": BasicOperator(),
    "less": BasicOperator(r" \? |\bif \("),
    "exp": BasicOperator(r"\b(__)?h?expf?\("),
    "log": BasicOperator(r"\b(__)?h?logf?\("),
    "sqrt": BasicOperator(r"\bh?sqrtf?\("),
    **dict.fromkeys(("minimum", "maximum"), BasicOperator(r"\b(__h)?(min|max)\(")),
    "sum": BasicOperator(
        # A loop, threads that work together, or an element that is added to.
        r"\bfor \(|__shared__|__shfl|\b(\w+)\[[^;]*\] = \(+\1\[",
        {"axis": [-1], "keepdims": False},
        # By one thread, and by several warps.
        {"fallback": (2, 5), "default": (2, 129)},
    ),
}


def kernels_in(sources: Iterable[str]) -> str:
    """Without the helpers that TVM puts above them."""
    return "".join("".join(source.partition('extern "C" __global__')[1:]) for source in sources)


def basic_operators_in(sources: Iterable[str]) -> tuple[str, ...]:
    """Those whose code is a part of these CUDA sources' kernels."""
    kernels = kernels_in(sources)
    return tuple(
        op for op, each in BASIC_OPERATORS.items() if kernels and re.search(each.pattern, kernels)
    )
