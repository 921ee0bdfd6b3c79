"""What the `graph`, `zero-extent` and `matvec` families draw, sampled as in a campaign."""

import itertools
from functools import cache

import pytest

from generators import dtypes
from generators.build import ARCHITECTURES, PIPELINES
from generators.case import Case
from generators.families import draw_case
from generators.ops import OPS
from generators.programs.graph.computed_parameters import STEPS
from generators.programs.onnx.runners import run_onnxruntime
from oracles.reference.tolerance import NOMINAL, expect
from tests.support import chain, tensor

# One process draws the samples.
pytestmark = pytest.mark.xdist_group("samples")
COUNTS = {"graph": 700, "zero-extent": 200, "matvec": 200}


@cache
def sample(family):
    # The stride takes a few cases from each of many batches.
    return [draw_case([family], 1, 9 * index)[1] for index in range(COUNTS[family])]


def share(family, holds):
    return sum(bool(holds(case)) for case in sample(family)) / COUNTS[family]


def modes(case):
    return {getattr(tensor.data, "mode", None) for tensor in case.inputs}


@pytest.mark.parametrize("family", COUNTS)
@pytest.mark.slow
def test_cases_are_defined_at_every_size_and_survive_json(family):
    for case in sample(family)[::3]:
        assert Case.model_validate_json(case.model_dump_json()) == case
        for feed in case.feeds():
            expect(case.program, feed, NOMINAL)
        assert not case.build.opset or case.program.onnx_model(case.inputs, case.build.opset)


@pytest.mark.parametrize("family", COUNTS)
@pytest.mark.slow
def test_a_case_depends_on_its_seed_and_index_alone(family):
    assert draw_case([family], 1, 90)[1] == sample(family)[10] != draw_case([family], 2, 90)[1]


@pytest.mark.parametrize("family", COUNTS)
def test_every_way_of_building_is_drawn(family):
    builds = [case.build for case in sample(family)]
    assert {build.pipeline for build in builds} == {p for p in PIPELINES if "meta" not in p}
    assert {build.arch for build in builds} == set(ARCHITECTURES)
    assert {build.opt_level for build in builds} == {0, 3}
    assert 0.1 < share(family, lambda case: case.build.opset) < 0.5
    assert 0.07 < share(family, lambda case: case.reruns) < 0.3


def test_graphs_reach_the_operators_dtypes_and_ranks():
    cases = sample("graph")
    assert len(OPS) >= 110
    assert len({op for case in cases for op in case.program.operators()}) >= len(OPS) - 3
    assert {t.dtype for case in cases for t in case.inputs} >= {"bool", *dtypes.NUMERIC}
    assert {len(t.shape) for case in cases for t in case.inputs} >= set(range(6))


def test_graphs_vary_in_structure_and_values():
    assert share("graph", lambda case: len(case.program.nodes) > 2) > 0.4
    assert share("graph", lambda case: len(case.program.outputs) > 1) > 0.2
    assert share("graph", lambda case: any(t.constant for t in case.inputs)) > 0.1
    assert share("graph", lambda case: any(t.size == 0 for t in case.inputs)) == 0
    assert 0.005 < share("graph", lambda case: max(case.inputs[0].shape, default=0) > 65535) < 0.04
    assert 0.02 < share("graph", lambda case: "special" in modes(case)) < 0.08
    assert 0.25 < share("graph", lambda case: "real" in modes(case)) < 0.5


def test_a_graph_computes_the_same_however_its_parameters_are_computed():
    pad = {"pad_width": [1, 0, 0, 2], "pad_mode": "constant", "pad_value": 0.0}
    case = chain(tensor((2, 3)), ("pad", pad), ("leakyrelu", {"alpha": 0.25}))
    results, written = [], set()
    for steps in [(), *itertools.permutations(STEPS, 2)]:
        nodes = tuple(node.but(parameter_steps=steps) for node in case.program.nodes)
        model = case.program.but(nodes=nodes).onnx_model(case.inputs, 14)
        results.append(run_onnxruntime(model, case.feeds()[0])[0].tolist())
        written |= {node.op_type for node in model.graph.node}
    assert all(result == results[0] for result in results)
    assert written >= {"Sub", "ConstantOfShape", "Concat", "Reshape", "Shape", "PRelu", "LeakyRelu"}


def test_a_batch_keeps_to_a_subset_of_the_operators():
    cases = [draw_case(["graph"], 1, index)[1] for index in range(50)]
    assert len({op for case in cases for op in case.program.operators()}) < 30


def test_the_scale_multiplies_the_work():
    def elements(scale):
        cases = [draw_case(["graph"], 1, 9 * index, scale)[1] for index in range(60)]
        return sorted(case.inputs[0].size for case in cases)[40]

    assert elements(16) > 3 * elements(1)


def test_zero_extents_lead_follow_and_come_beside_full_operands():
    def some(holds):
        return share("zero-extent", lambda case: any(holds(t.shape) for t in case.inputs))

    def fills(case):
        return any(output.nominal.size for output in expect(case.program, case.feeds()[0], NOMINAL))

    assert some(lambda shape: 0 in shape) == 1
    assert some(lambda shape: shape[:1] == (0,)) > 0.3
    assert some(lambda shape: 0 in shape[1:] and shape[0]) > 0.3
    assert some(lambda shape: shape.count(0) > 1) > 0.05
    assert some(lambda shape: 0 not in shape) > 0.2
    assert share("zero-extent", fills) > 0.1


def test_matvec_draws_convolutions_and_residual_connections():
    def reads_an_input_twice(case):
        return sum("x0" in node.operands for node in case.program.nodes) > 1

    assert share("matvec", lambda case: "conv1d" in case.program.operators()) > 0.05
    assert share("matvec", reads_an_input_twice) > 0.04


def test_matvec_draws_targets_with_and_without_a_shared_memory_limit():
    assert 0.25 < share("matvec", lambda case: case.build.attributes) < 0.55
    assert share("matvec", lambda case: case.build.target == {"kind": "cuda"}) > 0.1
    assert share("matvec", lambda case: len(case.program.nodes) > 1) > 0.5
    assert share("matvec", lambda case: not dtypes.is_float(case.inputs[0].dtype)) > 0.1
