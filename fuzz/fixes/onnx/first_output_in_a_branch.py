"""In a branch of an ONNX If, a node with one output gets the whole tuple that its converter made.

The main graph takes the first of them. BatchNormalization makes three.
"""

import inspect
from typing import Any

from tvm import relax

from fuzz.fixes.kit import after

ENTRY = "2b6cad"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ONNXGraphImporter._convert_subgraph"


@after("tvm.relax.frontend.onnx.onnx_frontend:ONNXGraphImporter._convert_operator")
def its_first_alone(result: Any, importer: Any, name: str, inputs: Any, attrs: Any, _: int) -> Any:
    if name != "BatchNormalization" or attrs["tvm_custom"]["num_outputs"] != 1:
        return result
    result_type = getattr(result, "ty", None)
    is_tuple = isinstance(result, relax.Tuple) or isinstance(result_type, relax.TupleType)
    is_in_a_branch = any(each.function == "_convert_subgraph" for each in inspect.stack(0))
    return importer.bb.normalize(result[0]) if is_tuple and is_in_a_branch else result
