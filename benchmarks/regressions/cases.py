"""What a regression is, and a short way to write its cases."""

from typing import NamedTuple

from generators.build import Build
from generators.case import Case
from generators.inputs import Fill, Input
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from oracles.outcome import Patch

# As an operand: the result of the operator before.
LAST = -1


class Regression(NamedTuple):
    name: str
    # What `list --culprit` should match.
    step: str
    source: str
    # Two routes to the bug. Both pass without it.
    cases: tuple[Case, Case]
    # For a crash: the end of the id of the shipped entry that has the same message.
    crashes_like: str = ""

    @property
    def patch(self):
        """Under a name that gives nothing away."""
        return Patch(name="change.py", source=self.source)


def tensor(*shape, dtype="float32", mode="real", low=-4, high=4, constant=False):
    fill = Fill(mode=mode, low=low, high=high)
    return Input(name="x", shape=shape, dtype=dtype, data=fill, constant=constant)


def op(name, *operands, **attrs):
    """Each operand is a `tensor` or the position of an earlier operator. The default is `LAST`."""
    return name, operands or (LAST,), attrs


def case(*steps, **build):
    """Each step is an `op`. The last one's result is the output."""
    inputs, nodes = [], []

    def named(operand):
        if isinstance(operand, int):
            return nodes[operand].results[0]
        count = len(inputs)
        inputs.append(operand.but(name=f"x{count}", data=operand.data.but(seed=count + 1)))
        return inputs[-1].name

    for name, operands, attrs in steps:
        names = tuple(map(named, operands))
        nodes.append(Node(op=name, operands=names, results=(f"v{len(nodes)}",), attrs=attrs))
    program = Graph(nodes=tuple(nodes), outputs=nodes[-1].results)
    return Case(program=program, inputs=tuple(inputs), build=Build(**build))


def pad(x, width, mode="constant"):
    return op("pad", x, pad_width=width, pad_mode=mode, pad_value=0.0)


def reduce(name, x, *axes):
    return op(name, x, axis=list(axes), keepdims=False)


def matmul(a, b):
    return op("matmul", a, b, out_dtype=None)


def layer_norm(x, width):
    attrs = {"axes": [-1], "epsilon": 1e-5, "center": True, "scale": True}
    return op("layer_norm", x, tensor(width), tensor(width), **attrs)


def resize(x, size, method, coordinates, rounding="floor", alpha=-0.75):
    return op(
        "resize2d",
        x,
        size=size,
        layout="NCHW",
        method=method,
        coordinate_transformation_mode=coordinates,
        rounding_method=rounding,
        cubic_alpha=alpha,
        cubic_exclude=0,
    )
