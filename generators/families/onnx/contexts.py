"""What a model may have around an operator: the sources of its operands, a reader, and an If."""

import copy
from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from generators.families.onnx.extents import from_extents
from generators.families.onnx.writer import Writer
from generators.inputs import Input

# Each takes any tensor, relies on its inferred type, and makes no jump of a rounding error.
_READERS: tuple[Callable[[Writer, str], object], ...] = (
    lambda w, y: w.node("Shape", y),
    lambda w, y: w.node("Size", y),
    lambda w, y: w.node("Identity", y),
    lambda w, y: w.node("Add", y, y),
    lambda w, y: w.node("Cast", y, to=onnx.TensorProto.DOUBLE),
    lambda w, y: w.node("Concat", y, y, axis=0),
    lambda w, y: w.node("Unsqueeze", y, axes=[0]),
    lambda w, y: w.node("Reshape", y, shape=[-1]),
    lambda w, y: w.node("Transpose", y),
    lambda w, y: w.node("Gather", y, w.constant(w.pick(0, [0, 0]))),
)
# Where a tensor comes from. An importer has other code for each.
_DATA = {"input": 14, "initializer": 5, "node": 1, "extents": 8}
_PARAMETERS = {"initializer": 11, "node": 2, "input": 2, "extents": 5}
_CONSTANTS = {"initializer": 3, "node": 1}
_MOST_COMPUTED = 8


def add_a_reader(w: Writer) -> None:
    w.pick(*_READERS)(w, w.nodes[-1].output[0])


def place_operands(w: Writer, *, is_about_extents: bool) -> None:
    """The first operand stays an input, unless the importer is to fold the whole operator."""
    used = {name for node in w.nodes for name in node.input}
    is_folded = w.choices.chance(0.07)
    data = {each.name: each.array() for each in w.inputs if each.name in used}
    places = {}
    for n, (name, array) in enumerate((data | w.constants).items()):
        weights = dict(_CONSTANTS if is_folded else _DATA if name in data else _PARAMETERS)
        if array.dtype != np.int64 or array.ndim > 1 or array.size > _MOST_COMPUTED:
            weights.pop("extents", None)
        if n == 0 and data and not is_folded:
            weights = {"extents" if is_about_extents and "extents" in weights else "input": 1}
        places[name] = w.choices.weighted(weights), array
    body, w.nodes, computed = w.nodes, [], {}
    w.hidden |= {name for name in data if places[name][0] != "input"}
    for name, (place, array) in places.items():
        w.constants.pop(name, None)
        if place == "initializer":
            w.constants[name] = array
        elif place == "node":
            computed[name] = w.node("Constant", value=numpy_helper.from_array(array))
        elif place == "extents":
            computed[name] = from_extents(w, array)
        elif name not in data:
            w.inputs.append(Input.of(name, array))
    for node in body:
        node.input[:] = [computed.get(name, name) for name in node.input]
    w.nodes += body


def put_in_a_branch(w: Writer) -> None:
    """The last few nodes. The other branch has them too, and may negate their results."""
    cut = w.between(0, len(w.nodes) - 1)
    taken, w.nodes = w.nodes[cut:], w.nodes[:cut]
    renamed = {name: f"{name}_else" for node in taken for name in node.output}
    other = copy.deepcopy(taken)
    for names in (each for node in other for each in (node.input, node.output)):
        names[:] = [renamed.get(name, name) for name in names]
    results = [f"{name}_changed" for name in other[-1].output]
    change = w.pick("Neg", "Not", "Identity", "Neg")
    pairs = zip(other[-1].output, results, strict=True)
    other += [helper.make_node(change, [old], [new]) for old, new in pairs]
    branches = [
        helper.make_graph(nodes, "branch", [], [*map(helper.make_empty_tensor_value_info, names)])
        for nodes, names in w.choices.shuffled([(taken, taken[-1].output), (other, results)])
    ]
    conditions: list[Callable[[], str]] = [
        lambda: w.tensor(*w.pick((), (1,)), dtype="bool"),
        lambda: w.constant(w.flag()),
        lambda: w.node("Equal", from_extents(w, np.array(2)), w.constant(w.pick(2, 3))),
    ]
    condition = w.pick(*conditions)()
    w.node("If", condition, results=len(results), then_branch=branches[0], else_branch=branches[1])
