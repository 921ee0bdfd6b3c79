"""The simple operators that others are made of. Where one is broken, so is all that contains it."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from generators.build import Build, Pipeline
from generators.case import Case
from generators.inputs import Fill, Input
from generators.ops import OPS
from generators.ops.op import Attrs
from generators.programs.graph import Graph, Node


class Primitive(NamedTuple):
    # What its code looks like in CUDA. Every kernel has indices, guards and stores.
    pattern: str = ""
    attrs: Attrs = {}  # noqa: RUF012
    # Enough for two blocks, the second not full.
    shapes: dict[Pipeline, tuple[int, ...]] = {"fallback": (3, 345)}  # noqa: RUF012


# The plainest first.
PRIMITIVES = {
    "negative": Primitive(),
    "add": Primitive(),
    "less": Primitive(r" \? |\bif \("),
    "exp": Primitive(r"\b(__)?h?expf?\("),
    "log": Primitive(r"\b(__)?h?logf?\("),
    "sqrt": Primitive(r"\bh?sqrtf?\("),
    **dict.fromkeys(("minimum", "maximum"), Primitive(r"\b(__h)?(min|max)\(")),
    "sum": Primitive(
        # A loop, threads that work together, or an element that is added to.
        r"\bfor \(|__shared__|__shfl|\b(\w+)\[[^;]*\] = \(+\1\[",
        {"axis": [-1], "keepdims": False},
        # By one thread, and by several warps.
        {"fallback": (2, 5), "default": (2, 129)},
    ),
}


def primitives_in(sources: Iterable[str]) -> tuple[str, ...]:
    """Those whose code is a part of these CUDA sources' kernels."""
    kernels = "".join(source.partition('extern "C" __global__')[2] for source in sources)
    return tuple(
        op for op, each in PRIMITIVES.items() if kernels and re.search(each.pattern, kernels)
    )


def plain_cases(present: Container[str], arch: str) -> Iterator[Case]:
    """Each of these primitives alone, on ordinary numbers."""
    for op, primitive in PRIMITIVES.items():
        for pipeline, shape in primitive.shapes.items() if op in present else ():
            inputs = tuple(
                Input(name=f"x{n}", shape=shape, dtype="float32", data=_ordinary(seed=n))
                for n in range(len(OPS[op].operands))
            )
            operands = tuple(tensor.name for tensor in inputs)
            node = Node(op=op, operands=operands, results=("y",), attrs=primitive.attrs)
            program = Graph(nodes=(node,), outputs=node.results)
            yield Case(program=program, inputs=inputs, build=Build(arch=arch, pipeline=pipeline))


def _ordinary(seed: int) -> Fill:
    return Fill(mode="real", seed=seed, low=1, high=4)
