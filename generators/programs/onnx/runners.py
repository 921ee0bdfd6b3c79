"""The two ONNX implementations, behind one signature. Each gives None where it cannot run."""

import copy
import functools
import math
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from generators.case import Feed

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

# Gives the feed, and each tensor that a node outside a subgraph makes of it.
Watcher = Callable[[Feed], Feed | None]
_Loaded = Callable[[Feed], Any]
A = TypeVar("A")
R = TypeVar("R")

onnxruntime.set_default_logger_severity(4)


def _with_onnxruntime(model: onnx.ModelProto) -> _Loaded:
    return _session(model.SerializeToString())


# An oracle runs one model on many feeds, and loading it takes most of the time.
@functools.lru_cache(1)
def _session(model: bytes) -> _Loaded:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, {i.name: feed[i.name] for i in session.get_inputs()})


class Erf(OpRun):
    """onnx.reference's own rounds to float32, whatever it is given."""

    def _run(self, x: np.ndarray) -> tuple[np.ndarray]:
        return (np.vectorize(math.erf, otypes=[float])(x).astype(x.dtype),)


def _with_onnx_reference(model: onnx.ModelProto) -> _Loaded:
    return functools.partial(ReferenceEvaluator(model, new_ops=[Erf]).run, None)


def _or_none(function: Callable[[A], R], argument: A) -> R | None:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(argument)
    except Exception:  # They refuse with a dozen classes that share no base.
        return None


def run_onnxruntime(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    run = _or_none(_with_onnxruntime, model)
    return _as_declared(model, run and _or_none(run, feed))


def run_onnx_reference(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    run = _or_none(_with_onnx_reference, model)
    return _as_declared(model, run and _or_none(run, feed))


def run_either(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    return run_onnxruntime(model, feed) or run_onnx_reference(model, feed)


def watchers(model: onnx.ModelProto) -> Iterator[Watcher]:
    """Each implementation that loads the model, which then serves for many feeds."""
    exposed = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))

    def watch(run: _Loaded, feed: Feed) -> Feed | None:
        if (outputs := _or_none(run, feed)) is None:
            return None
        pairs = zip(names, outputs, strict=False)
        return feed | {name: np.asarray(each) for name, each in pairs if _is_tensor(each)}

    for load in _with_onnxruntime, _with_onnx_reference:
        if run := _or_none(load, exposed):
            yield functools.partial(watch, run)


def every_value(model: onnx.ModelProto, feed: Feed) -> Feed | None:
    """The feed, the weights, and what each node outside a subgraph gives, if all are tensors."""
    values = next(filter(None, (watch(feed) for watch in watchers(model))), {})
    if any(name and name not in values for node in model.graph.node for name in node.output):
        return None
    return {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer} | feed | values


def _is_tensor(output: Any) -> bool:
    return isinstance(output, np.ndarray | np.generic) and output.dtype.kind not in "OUSc"


def _as_declared(model: onnx.ModelProto, outputs: Any) -> list[np.ndarray] | None:
    """onnx.reference lets numpy promote, and onnxruntime gives float8 as raw bytes."""
    if outputs is None:
        return None
    arrays = []
    for declared, output in zip(model.graph.output, outputs, strict=False):
        if not _is_tensor(output):
            return None
        array = np.asarray(output)
        if element := declared.type.tensor_type.elem_type:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
            is_raw = array.dtype == np.uint8 and dtype.name.startswith("float8")
            with np.errstate(all="ignore"):
                array = array.view(dtype) if is_raw else array.astype(dtype)
        arrays.append(array)
    return arrays
