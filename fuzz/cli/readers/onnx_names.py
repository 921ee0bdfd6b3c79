"""Plain names for a model's values and extents. TVM copies both into its CUDA source."""

import re
from collections.abc import Sequence

import onnx

from generators.inputs import Input, sizes_of
from generators.programs.onnx import dimensions
from generators.programs.onnx.model import every_graph, every_node


def with_plain_names(model: onnx.ModelProto, inputs: Sequence[Input]) -> tuple[Input, ...]:
    """Renames them in the model, and gives the inputs with their new names."""
    values, extents = _rename_values(model), _rename_extents(model, sizes_of(inputs))
    return tuple(
        t.but(name=values[t.name], symbols=tuple(s and extents[s] for s in t.symbols))
        for t in inputs
    )


def _rename_values(model: onnx.ModelProto) -> dict[str, str]:
    plain, taken = {"": ""}, set()

    def renamed(name: str) -> str:
        if name not in plain:
            plain[name] = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
            while plain[name] in taken:
                plain[name] += "_"
            taken.add(plain[name])
        return plain[name]

    for graph in every_graph(model.graph):
        sparse = [tensor.values for tensor in graph.sparse_initializer]
        for values in (graph.input, graph.output, graph.value_info, graph.initializer, sparse):
            for value in values:
                value.name = renamed(value.name)
    for node in every_node(model.graph):
        node.input[:], node.output[:] = map(renamed, [*node.input]), map(renamed, [*node.output])
    return plain


def _rename_extents(model: onnx.ModelProto, sizes: dict[str, int]) -> dict[str, str]:
    """An expression stays one only if it is true of the inputs. Otherwise it is just a name."""
    names, known = {name: f"n{n}" for n, name in enumerate(sizes)}, dimensions.plain(sizes)
    plain = {
        name: dimensions.NAME.sub(lambda each: names[each[0]], name)
        if dimensions.value_of(name, known) == size and dimensions.NAME.search(name)
        else names[name]
        for name, size in sizes.items()
    }
    for graph in every_graph(model.graph):
        for value in (*graph.input, *graph.output, *graph.value_info):
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_param not in ("", "?"):
                    dim.dim_param = plain.setdefault(dim.dim_param, f"n{len(plain)}")
    return plain
