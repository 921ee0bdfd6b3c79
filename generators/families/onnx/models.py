"""From an operator's name to a valid model. ONNX's checker and onnxruntime say what is valid."""

from functools import cache
from typing import Any

import onnx
from onnx import helper, numpy_helper

from generators.arithmetic import Undefined
from generators.build import Build
from generators.case import Case
from generators.families.graph import DTYPE_WEIGHTS
from generators.families.onnx import contexts
from generators.families.onnx.rows import LEFT_OUT, ROWS, Row
from generators.families.onnx.writer import Writer
from generators.families.operands import First, with_a_symbol
from generators.ops.draw import MAX_RANK, Choices
from generators.plan import Plan, narrowed
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.assembly import assemble, if_valid
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import run_onnxruntime
from generators.programs.onnx.schemas import OPSETS, schema_of, versions

# For onnxruntime's own operators, which are named with their domain and have no schema here.
_CONTRIB_OPSET = 17
_ATTEMPTS = 12
_EXTENTS = First((0, 1), within=(1, 4), mode="whole", longest=4)


@cache
def operators() -> dict[str, int]:
    """Each is weighed by the arguments that tell its cases apart."""

    def weight(name: str) -> int:
        schema = schema_of(name, OPSETS[-1])
        return 1 + min(len(schema.attributes) + len(schema.inputs), 8) // 2 if schema else 2

    return {name: weight(name) for name in sorted({*versions(), *ROWS} - LEFT_OUT)}


def drawn(choices: Choices, plan: Plan, name: str) -> Case | None:
    """None if a few tries give no model that the checker takes and onnxruntime runs."""
    for _ in range(_ATTEMPTS):
        try:
            if case := _as_a_case(_written(choices, plan, name)):
                return case
        except (Undefined, IndexError, ValueError):  # A row or ONNX has no use for that rank.
            continue
    return None


def _written(choices: Choices, plan: Plan, name: str) -> Writer:
    first, write = ROWS.get(name, Row())
    changes = versions().get(name, [_CONTRIB_OPSET])
    opset = (
        choices.pick(changes) if choices.chance(0.75) else choices.between(changes[0], OPSETS[-1])
    )
    schema = schema_of(name, opset)
    allowed = schema.inputs[0].dtypes if schema and schema.inputs else ()
    weights = {each: n for each, n in DTYPE_WEIGHTS.items() if each in allowed} or {"float32": 1}
    dtype = choices.weighted(narrowed(weights, plan.route.dtypes))
    # Exporters leave arithmetic on extents in a model, and an importer does it in its own way.
    is_about_extents = "int64" in narrowed(weights, plan.route.dtypes) and choices.chance(0.12)
    if is_about_extents:
        first, dtype = _EXTENTS, "int64"
    elif choices.chance(0.15):
        first = first._replace(ranks=(0, MAX_RANK))
    writer = Writer(choices, first, dtype, name, opset)
    write(writer)
    if choices.chance(0.25):
        contexts.add_a_reader(writer)
    contexts.place_operands(writer, is_about_extents=is_about_extents)
    if choices.chance(0.06):
        contexts.put_in_a_branch(writer)
    return writer


def _as_a_case(w: Writer) -> Case | None:
    nodes = [*every_node(helper.make_graph(w.nodes, "", [], []))]
    used = {name for node in nodes for name in node.input}
    passed = [each for each in w.inputs if each.name in used - w.hidden]
    constants = [
        numpy_helper.from_array(a, name) for name, a in w.constants.items() if name in used
    ]
    domains = {"": w.opset} | {node.domain: 1 for node in nodes if node.domain}
    opsets = [helper.make_opsetid(*each) for each in domains.items()]
    version = helper.find_min_ir_version_for(opsets, ignore_unknown=True)
    like = onnx.ModelProto(ir_version=version, opset_import=opsets)
    inputs = with_a_symbol(
        w.choices, passed, fixed=[t.shape for t in w.inputs if t.name in w.hidden]
    )
    model = assemble(like, w.nodes, inputs, constants, w.nodes[-1].output)
    build = Build(keeps_parameters=bool(constants) and w.choices.chance(0.15))
    case: Case[Any] = Case(program=OnnxModel.of(model), inputs=inputs, build=build)
    valid: Case[Any] | None = next(if_valid(case, model), None)
    return valid if valid and run_onnxruntime(model, case.feeds()[0]) else None
