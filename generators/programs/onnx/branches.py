"""A model without its Ifs, for one feed."""

import copy

import onnx
from onnx import helper

from generators.case import Feed
from generators.programs.onnx.runners import every_value


def with_branches_taken(model: onnx.ModelProto, feed: Feed) -> onnx.ModelProto:
    """The same object if it has none, or if they cannot be told."""
    nodes = model.graph.node
    position = next((n for n, node in enumerate(nodes) if node.op_type == "If"), None)
    if position is None or not (values := every_value(model, feed)):
        return model
    choice = nodes[position]
    wanted = "then_branch" if values[choice.input[0]].any() else "else_branch"
    [branch] = (each.g for each in choice.attribute if each.name == wanted)
    pairs = zip(branch.output, choice.output, strict=True)
    results = [helper.make_node("Identity", [inner.name], [outer]) for inner, outer in pairs]
    flat = copy.deepcopy(model)
    del flat.graph.node[position:]
    flat.graph.node.extend([*branch.node, *results, *nodes[position + 1 :]])
    flat.graph.initializer.extend(branch.initializer)
    return with_branches_taken(flat, feed)
