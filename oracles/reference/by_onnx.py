"""Judges an ONNX model by onnxruntime and onnx.reference."""

import copy
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import onnx
from onnx.numpy_helper import from_array, to_array

from generators import dtypes
from generators.case import Case, Feed
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.branches import with_branches_taken
from generators.programs.onnx.model import every_graph, every_node
from generators.programs.onnx.runners import (
    every_value,
    run_either,
    run_onnx_reference,
    run_onnxruntime,
)
from generators.programs.onnx.undefined import overhangs
from oracles.compare import Expected
from oracles.reference import bounded, stand_ins
from oracles.reference.oracle import Aids, Judgement

_RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
_RANDOM |= {"RandomUniformLike"}
_POOLS = {"AveragePool", "LpPool", "MaxPool"}
_FLOATS: dict[int, str] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtypes.numpy_dtype(n)): n for n in dtypes.FLOATS
}
_RUNNERS = {"onnxruntime": run_onnxruntime, "onnx.reference": run_onnx_reference}


def accepts(case: Case[OnnxModel], aids: Aids) -> bool:
    return run_either(case.program.proto(), case.feeds()[0]) is not None


def judge(
    case: Case[OnnxModel], feed: Feed, outputs: Sequence[np.ndarray], aids: Aids
) -> Judgement:
    model = case.program.proto()
    if is_random(model, feed):
        return Judgement(doubt="the model is random")
    if (said := said_of(model, feed)) is None:
        return Judgement(doubt="neither onnxruntime nor onnx.reference runs the model")
    judgement = bounded.judge(said, feed, outputs, aids)
    if judgement.mismatch and _has_overhanging_window(with_branches_taken(model, feed), feed):
        return Judgement(doubt="a pool's window is longer than its padded input")
    return judgement


def is_random(model: onnx.ModelProto, feed: Feed) -> bool:
    operators = {node.op_type for node in every_node(model.graph)}
    return bool(_RANDOM & operators) or _trains_dropout(model, feed)


def bounds(
    case: Case[OnnxModel], feed: Feed, forgive_nan: bool, aids: Aids
) -> Sequence[Expected] | None:
    said = said_of(case.program.proto(), feed)
    return said and bounded.bounds(said, feed, aids, forgive_nan)


def said_of(model: onnx.ModelProto, feed: Feed) -> bounded.Said | None:
    results = {name: runner(model, feed) for name, runner in _RUNNERS.items()}
    if not (opinions := {name: each for name, each in results.items() if each is not None}):
        return None
    runner, (first, *others) = _RUNNERS[next(iter(opinions))], opinions.values()
    exact = [*map(Expected.of, first)]

    def steady_under(
        variants: Iterator[stand_ins.Variant], expected: Sequence[Expected]
    ) -> Sequence[Expected]:
        """Leaves out the elements that any of these variants moves."""
        for moved in (runner(*each) or [] for each in variants):
            if [*map(np.shape, moved)] == [*map(np.shape, first)]:
                expected = [*map(Expected.without, expected, map(Expected.wrong, exact, moved))]
        return expected

    constants = {name: to_array(each) for name, each in _halves(model).items() if name not in feed}

    def rerun(moved: Feed) -> list[np.ndarray] | None:
        changed = copy.deepcopy(model) if constants else model
        for name, each in _halves(changed).items():
            if name in constants:
                each.CopyFrom(from_array(moved[name], each.name))
        return runner(changed, {name: moved[name] for name in feed})

    # Stand-ins reach only the nodes outside subgraphs.
    flat = with_branches_taken(model, feed)
    undefined = (
        stand_ins.for_undefined_casts,
        stand_ins.for_integer_logarithms,
        stand_ins.for_sampled_maxima,
    )
    return bounded.Said(
        by=[*opinions],
        centre=steady_under(chain(*(each(flat, feed) for each in undefined)), exact),
        roundoff=_roundoff(model, [*feed.values(), *first]),
        rerun=rerun,
        constants=constants,
        others=others,
        variants=lambda: (runner(*each) or [] for each in stand_ins.for_rounded_means(flat, feed)),
        forgiving_nan=lambda each: steady_under(stand_ins.for_ordered_nans(flat, feed), each),
    )


def _halves(model: onnx.ModelProto) -> dict[str, onnx.TensorProto]:
    """Its constants of float16. The reference's own rounding shows only if they are moved too.

    A wider constant may be a scale, which decides a shape.
    """
    nodes = (each for each in model.graph.node if each.op_type == "Constant")
    tensors = {node.output[0]: each.t for node in nodes for each in node.attribute}
    tensors |= {each.name: each for each in model.graph.initializer}
    return {name: t for name, t in tensors.items() if t.data_type == onnx.TensorProto.FLOAT16}


def _roundoff(model: onnx.ModelProto, ends: Sequence[np.ndarray]) -> float:
    """A float inside a model comes from one at its ends, a constant or an attribute."""
    attributes = [each for node in every_node(model.graph) for each in node.attribute]
    elements = {each.i for each in attributes if re.search("^to$|type$|precision$", each.name)}
    elements |= {each.t.data_type for each in attributes}
    elements |= {each.data_type for graph in every_graph(model.graph) for each in graph.initializer}
    names = {each.dtype.name for each in ends} | {_FLOATS.get(each) for each in elements}
    # ONNX's attributes and the constants of its formulas are float32, whatever the data is.
    floats = [name for name in dtypes.FLOATS if name in names or name == "float32"]
    return max(map(dtypes.unit_roundoff, floats))


def _has_overhanging_window(model: onnx.ModelProto, feed: Feed) -> bool:
    pools = [node for node in model.graph.node if node.op_type in _POOLS]
    known = (pools and every_value(model, feed)) or {}
    return bool(known) and any(overhangs(node, known[node.input[0]].shape) for node in pools)


def _trains_dropout(model: onnx.ModelProto, feed: Feed) -> bool:
    nodes = [n for n in every_node(model.graph) if n.op_type == "Dropout" and any(n.input[2:])]
    known = (nodes and every_value(model, feed)) or {}
    return any(
        all(name == "" or np.any(known.get(name, True)) for name in node.input[1:3])
        for node in nodes
    )
