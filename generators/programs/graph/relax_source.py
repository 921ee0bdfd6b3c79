"""A graph as Python that builds it with `relax.BlockBuilder`."""

import re
from collections.abc import Sequence

from generators.inputs import Input
from generators.ops import OPS
from generators.ops.expression import Expression
from generators.programs.graph.nodes import Dataflow, Node

# Names that can shadow neither a keyword nor anything that the script needs.
_HARMLESS = re.compile(r"[a-z]\d*")


def variables(graph: Dataflow, inputs: Sequence[Input]) -> dict[str, Expression]:
    names = [*(t.name for t in inputs), *(name for node in graph.nodes for name in node.results)]
    return {
        name: Expression(name if _HARMLESS.fullmatch(name) else f"tensor_{i}")
        for i, name in enumerate(names)
    }


def relax_source(graph: Dataflow, inputs: Sequence[Input]) -> str:
    symbols = dict.fromkeys(s for t in inputs if not t.constant for s in t.symbols if s)
    tensors = variables(graph, inputs)
    extents = {
        name: Expression(
            name if _HARMLESS.fullmatch(name) and name not in tensors else f"extent_{i}"
        )
        for i, name in enumerate(symbols)
    }

    lines = [f"{variable} = tirx.Var({name!r}, 'int64')" for name, variable in extents.items()]
    for t in inputs:
        if t.constant:
            lines.append(f"{tensors[t.name]} = relax.const(constants[{t.name!r}], {t.dtype!r})")
        else:
            shape = [extents[n] if isinstance(n, str) else n for n in t.declared_shape]
            lines.append(
                f"{tensors[t.name]} = relax.Var({t.name!r}, R.Tensor({shape}, {t.dtype!r}))"
            )
    outputs = [tensors[name] for name in graph.outputs]
    returned = outputs[0] if len(outputs) == 1 else f"relax.Tuple({outputs})"
    lines += [
        "bb = relax.BlockBuilder()",
        f"with bb.function('main', {[tensors[t.name] for t in inputs if not t.constant]}):",
        "    with bb.dataflow():",
        *(f"        {line}" for node in graph.nodes for line in _bindings(node, tensors)),
        f"        result = bb.emit_output({returned})",
        "    bb.emit_func_output(result)",
        "mod = bb.get()",
    ]
    return "\n".join(lines) + "\n"


def _bindings(node: Node, tensors: dict[str, Expression]) -> list[str]:
    form, R = OPS[node.op].relax, Expression("R")
    operands = [tensors[name] for name in node.operands]
    call = (
        form(R, *operands, **node.attrs) if form else getattr(R, node.op)(*operands, **node.attrs)
    )
    if len(node.results) == 1:
        return [f"{tensors[node.results[0]]} = bb.emit({call})"]
    parts = [f"{tensors[name]} = bb.emit(parts[{i}])" for i, name in enumerate(node.results)]
    return [f"parts = bb.emit({call})", *parts]
