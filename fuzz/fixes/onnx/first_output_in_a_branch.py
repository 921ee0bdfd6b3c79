"""In a branch of an ONNX If, a node with one output gets the whole tuple that its converter made.

The main graph takes the first of them. BatchNormalization makes three, and Dropout two.
"""

import inspect
from typing import Any

from tvm import relax

from fuzz.fixes.kit import after

ENTRY = "2b6cad"
FAULT = "python/tvm/relax/frontend/onnx/onnx_frontend.py", "ONNXGraphImporter._convert_subgraph"


@after("tvm.relax.frontend.onnx.onnx_frontend:ONNXGraphImporter._convert_operator")
def its_first_alone(result: Any, importer: Any, name: str, inputs: Any, attrs: Any, _: int) -> Any:
    is_tuple = isinstance(getattr(result, "ty", None), relax.TupleType)
    # A sequence and an optional are tuples too.
    is_whole = any(word in name for word in ("Sequence", "Optional", "Identity"))
    if not is_tuple or is_whole or attrs["tvm_custom"]["num_outputs"] != 1:
        return result
    is_in_a_branch = any(each.function == "_convert_subgraph" for each in inspect.stack(0))
    return importer.bb.normalize(result[0]) if is_in_a_branch else result
