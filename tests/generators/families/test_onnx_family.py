"""The `onnx` family draws what the schemas allow, in each place where a model may have it."""

from collections import Counter
from functools import cache
from random import Random

import numpy as np
import onnx
import pytest

from generators.families import draw_case
from generators.families.onnx.arguments import words_of
from generators.families.onnx.extents import from_extents
from generators.families.onnx.models import drawn, operators
from generators.families.onnx.writer import Writer
from generators.families.operands import First
from generators.ops.draw import Choices
from generators.plan import Plan
from generators.programs.onnx.assembly import assemble
from generators.programs.onnx.branches import with_branches_taken
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import run_onnxruntime
from generators.programs.onnx.schemas import schema_of
from tests.support import onnx_model, patched


@cache
def cases_of(operator, count=60):
    made = (drawn(Choices(Random(seed).randrange), Plan(), operator) for seed in range(count))
    return [*filter(None, made)]


def nodes_of(operator):
    graphs = (case.program.proto().graph for case in cases_of(operator))
    return [node for graph in graphs for node in every_node(graph) if node.op_type == operator]


@pytest.mark.parametrize(
    "operator", ["Selu", "ArgMax", "LayerNormalization", "QuantizeLinear", "Clip", "Pad"]
)
def test_each_attribute_and_optional_input_is_both_given_and_left_out(operator):
    nodes, schema = nodes_of(operator), schema_of(operator, 21)
    given = Counter(each.name for node in nodes for each in node.attribute)
    given += Counter(
        f.name for n in nodes for f, name in zip(schema.inputs, n.input, strict=False) if name
    )
    optional = [*schema.attributes, *(each.name for each in schema.inputs if each.is_optional)]
    assert [name for name in optional if not 0 < given[name] < len(nodes)] == []


def test_operands_that_need_not_share_a_dtype_do_not_always():
    def floats(case):
        stored = (each.data_type for each in case.program.proto().graph.initializer)
        names = [onnx.helper.tensor_dtype_to_np_dtype(each).name for each in stored]
        return {each for each in (*names, *(t.dtype for t in case.inputs)) if "float" in each}

    assert {len(floats(case)) > 1 for case in cases_of("BatchNormalization", 120)} == {False, True}


@pytest.mark.parametrize(
    ("operator", "opset", "attribute", "words"),
    [
        ("Pad", 7, "mode", "constant edge reflect"),
        ("Pad", 19, "mode", "constant edge reflect wrap"),
        ("DepthToSpace", 13, "mode", "CRD DCR"),
        ("BitShift", 11, "direction", "LEFT RIGHT"),
        ("Gelu", 20, "approximate", "none tanh"),
        ("GridSample", 20, "padding_mode", "border reflection zeros"),
        ("RoiAlign", 16, "mode", "avg max"),
        ("RoiAlign", 16, "coordinate_transformation_mode", "half_pixel output_half_pixel"),
        ("ScatterElements", 16, "reduction", "add mul none"),
        ("ScatterND", 18, "reduction", "add max min mul none"),
        ("Cast", 24, "round_mode", "down nearest up"),
    ],
)
def test_the_choices_of_a_string_are_read_from_its_text(operator, opset, attribute, words):
    assert words_of(schema_of(operator, opset).attributes[attribute]) == words.split()


@pytest.mark.parametrize("values", [3, -2, 2**63 - 1, [2, 3], [0, -1, 7], []])
def test_a_shape_subgraph_computes_its_values(values):
    for seed in range(40):
        w = Writer(Choices(Random(seed).randrange), First(), "float32", "", 12 + seed % 8)
        made = from_extents(w, wanted := np.array(values, "int64"))
        constants = [onnx.numpy_helper.from_array(a, name) for name, a in w.constants.items()]
        like = onnx_model("() => () {}", w.opset)
        model = assemble(like, w.nodes, w.inputs, constants, [made])
        [got] = run_onnxruntime(model, {each.name: each.array() for each in w.inputs})
        assert (got.shape, got.tolist()) == (wanted.shape, values)


def test_an_operator_is_met_in_each_context():
    cases = cases_of("Gather", 120)
    kinds = [{node.op_type for node in case.program.proto().graph.node} for case in cases]
    assert all(any(name in each for each in kinds) for name in ("If", "Constant", "Shape"))
    assert any(case.build.keeps_parameters for case in cases)
    assert any(not case.inputs for case in cases)


def test_a_kept_parameter_is_one_to_the_importer_and_is_then_bound(sandbox):
    case = next(each for each in cases_of("Gemm") if each.build.keeps_parameters)
    spy = patched(
        "from tvm.relax.frontend import onnx\n"
        "usual = onnx.from_onnx\n"
        "def from_onnx(*given, **options):\n"
        "    mod = usual(*given, **options)\n"
        "    assert mod['main'].attrs['params']\n"
        "    return mod\n"
        "onnx.from_onnx = from_onnx\n"
    )
    assert sandbox.judge(case, spy.but(fixes=True)).verdict == "pass"


@pytest.mark.parametrize(("condition", "taken"), [(True, "Neg"), (False, "Abs")])
def test_an_if_gives_way_to_the_branch_that_it_takes(condition, taken):
    model = onnx_model("""(float[1] x, bool c) => (float[1] y) {
        y = If (c) <then_branch = a () => (float[1] p) { p = Neg (x) },
                    else_branch = b () => (float[1] q) { q = Abs (x) }> }""")
    feed = {"x": np.array([2], "float32"), "c": np.array(condition)}
    flat = with_branches_taken(model, feed)
    assert [node.op_type for node in flat.graph.node] == [taken, "Identity"]
    assert run_onnxruntime(flat, feed) == run_onnxruntime(model, feed)


@pytest.mark.slow
def test_a_run_spreads_its_cases_over_the_operators():
    met = Counter(n for i in range(600) for n in draw_case(["onnx"], 1, i)[1].program.aim_names())
    assert len(met.keys() & operators().keys()) > 0.9 * len(operators())
