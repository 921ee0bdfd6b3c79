"""The two ONNX implementations, behind one signature. Each gives None where it cannot run."""

import copy
import math
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from generators.case import Feed

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

Runner = Callable[[onnx.ModelProto, Feed], list[np.ndarray] | None]

onnxruntime.set_default_logger_severity(4)


def run_onnxruntime(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        outputs = session.run(None, {i.name: feed[i.name] for i in session.get_inputs()})
    except Exception:  # It refuses with a dozen classes that share no base.
        return None
    return _as_declared(model, outputs)


class Erf(OpRun):
    """onnx.reference's own rounds to float32, whatever it is given."""

    def _run(self, x: np.ndarray) -> tuple[np.ndarray]:
        return (np.vectorize(math.erf, otypes=[float])(x).astype(x.dtype),)


def run_onnx_reference(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            outputs = ReferenceEvaluator(model, new_ops=[Erf]).run(None, feed)
    except Exception:  # Whatever numpy raises on what it does not implement.
        return None
    return _as_declared(model, outputs)


def run_either(model: onnx.ModelProto, feed: Feed) -> list[np.ndarray] | None:
    return run_onnxruntime(model, feed) or run_onnx_reference(model, feed)


def every_value(model: onnx.ModelProto, feed: Feed) -> Feed | None:
    """The feed, the weights, and what each node outside a subgraph gives."""
    exposed = copy.deepcopy(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:]
    exposed.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    if (arrays := run_either(exposed, feed)) is None:
        return None
    weights = {t.name: onnx.numpy_helper.to_array(t) for t in model.graph.initializer}
    return weights | feed | dict(zip(names, arrays, strict=True))


def _as_declared(model: onnx.ModelProto, outputs: Any) -> list[np.ndarray] | None:
    """onnx.reference lets numpy promote, and onnxruntime gives float8 as raw bytes."""
    arrays = []
    for declared, output in zip(model.graph.output, outputs, strict=False):
        if not isinstance(output, np.ndarray | np.generic) or output.dtype.kind in "OUSc":
            return None
        array = np.asarray(output)
        if element := declared.type.tensor_type.elem_type:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(element)
            is_raw = array.dtype == np.uint8 and dtype.name.startswith("float8")
            with np.errstate(all="ignore"):
                array = array.view(dtype) if is_raw else array.astype(dtype)
        arrays.append(array)
    return arrays
