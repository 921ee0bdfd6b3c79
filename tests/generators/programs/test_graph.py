"""Graphs as data, as Python and as ONNX."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from pydantic import ValidationError

from generators.arithmetic import Arithmetic, Undefined, Value
from generators.build import Build
from generators.inputs import Fill, Input
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node


def tensor(name, shape=(2, 3), dtype="float32", **fields):
    return Input(name=name, shape=shape, dtype=dtype, data=Fill(mode="count"), **fields)


def graph(*nodes, outputs=("y",)):
    return Graph(nodes=nodes, outputs=outputs)


def unary(op, operand="x", result="y", **attrs):
    return Node(op=op, operands=(operand,), results=(result,), attrs=attrs)


@pytest.mark.parametrize(
    "fields",
    [
        {"op": "no_such_operator"},
        {"operands": ("x; print()",)},
        {"results": ("",)},
        {"attrs": {"a=1, b": 0}},
        {"attrs": {"alpha": float("nan")}},
    ],
)
def test_a_node_refuses_what_could_not_be_printed_or_stored(fields):
    with pytest.raises(ValidationError):
        Node(**{"op": "abs", "operands": ("x",), "results": ("y",), **fields})


@pytest.mark.parametrize(
    "program",
    [
        graph(unary("abs", operand="w")),
        graph(unary("abs"), unary("abs")),
        graph(unary("abs"), outputs=("z",)),
        graph(unary("abs"), outputs=()),
        graph(Node(op="abs", operands=("x",), results=("y", "z"))),
    ],
)
def test_a_miswired_graph_is_undefined(program):
    with pytest.raises(Undefined):
        program.evaluate({"x": Value.of(np.ones(2))}, Arithmetic())


def test_the_source_reads_as_a_person_would_write_it():
    program = graph(Node(op="add", operands=("x", "c"), results=("y",)))
    inputs = [tensor("x", symbols=("n", None)), tensor("c", (3,), constant=True)]
    assert program.source(inputs, Build()).splitlines() == [
        "n = tirx.Var('n', 'int64')",
        "x = relax.Var('x', R.Tensor([n, 3], 'float32'))",
        "c = relax.const(constants['c'], 'float32')",
        "bb = relax.BlockBuilder()",
        "with bb.function('main', [x]):",
        "    with bb.dataflow():",
        "        y = bb.emit(R.add(x, c))",
        "        result = bb.emit_output(y)",
        "    bb.emit_func_output(result)",
        "mod = bb.get()",
    ]
    assert program.describe(inputs) == "add(float32[n=2, 3], const float32[3])"


def test_names_cannot_shadow_what_the_source_needs():
    program = graph(unary("abs", "R", "lambda"), outputs=("lambda",))
    source = program.source([tensor("R", symbols=("bb'", None))], Build())
    assigned = set(compile(source, "source", "exec").co_names)
    assert {"tensor_0", "tensor_1", "extent_0"} <= assigned
    assert "R.abs(tensor_0)" in source


def test_axes_are_an_attribute_or_an_input_as_the_opset_has_it():
    program = graph(unary("sum", axis=[-1], keepdims=False))
    counts = [len(program.onnx_model([tensor("x")], n).graph.node[0].input) for n in (11, 13)]
    assert counts == [1, 2]


def test_there_is_no_model_where_the_opset_lacks_the_operator_or_the_type():
    assert graph(unary("gelu")).onnx_model([tensor("x")], 19) is None
    assert graph(unary("relu")).onnx_model([tensor("x", dtype="int32")], 13) is None
    assert graph(unary("relu")).onnx_model([tensor("x", dtype="int32")], 14) is not None


def test_a_model_keeps_symbols_constants_and_repeated_outputs():
    program = graph(Node(op="add", operands=("x", "c"), results=("y",)), outputs=("y", "x", "y"))
    inputs = [tensor("x", symbols=("n", None)), tensor("c", (3,), constant=True)]
    model = program.onnx_model(inputs, None)
    onnx.checker.check_model(model, full_check=True)
    assert [value.type.tensor_type.shape.dim[0].dim_param for value in model.graph.input] == ["n"]
    assert [initializer.name for initializer in model.graph.initializer] == ["c"]
    assert len({output.name for output in model.graph.output}) == 3


def test_a_symbolic_extent_is_never_built_into_a_model():
    program = graph(
        Node(
            op="split",
            operands=("x",),
            results=("y", "z"),
            attrs={"indices_or_sections": [1], "axis": 0},
        )
    )
    assert program.onnx_model([tensor("x")], None) is not None
    assert program.onnx_model([tensor("x", symbols=("n", None))], None) is None


def test_importing_graphs_loads_nothing_slow():
    code = "import sys, generators.case; print({'onnx', 'hypothesis', 'tvm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
