"""What ONNX's own schemas say of each operator, in our names for dtypes."""

from functools import cache
from typing import NamedTuple

import onnx
from onnx import defs, helper

from generators import dtypes

# The opsets that onnxruntime runs.
OPSETS = range(7, 25)
_OPTIONS = defs.OpSchema.FormalParameterOption


class Formal(NamedTuple):
    name: str
    # Those that share it have one dtype.
    variable: str
    dtypes: tuple[str, ...]
    is_optional: bool
    is_repeated: bool


class Schema(NamedTuple):
    attributes: dict[str, defs.OpSchema.Attribute]
    inputs: tuple[Formal, ...]
    outputs: tuple[Formal, ...]


def element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(dtypes.numpy_dtype(dtype))


def nth(formals: tuple[Formal, ...], position: int) -> Formal:
    """The last may be repeated."""
    return formals[min(position, len(formals) - 1)]


def _formal(formal: defs.OpSchema.FormalParameter) -> Formal:
    allowed = (
        dtype
        for dtype in dtypes.ALL
        if dtype not in dtypes.SUB_BYTE_BITS
        and f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})" in formal.types
    )
    kinds = (formal.option == each for each in (_OPTIONS.Optional, _OPTIONS.Variadic))
    return Formal(formal.name, formal.type_str, (*allowed,), *kinds)


@cache
def schema_of(operator: str, opset: int) -> Schema | None:
    if not defs.has(operator, opset):
        return None
    found = defs.get_schema(operator, opset)
    attributes = dict(sorted(found.attributes.items()))
    return Schema(attributes, (*map(_formal, found.inputs),), (*map(_formal, found.outputs),))


@cache
def versions() -> dict[str, list[int]]:
    """For each standard operator, the opsets that changed it."""
    changed: dict[str, set[int]] = {}
    for each in defs.get_all_schemas_with_history():
        if not each.domain and each.since_version <= OPSETS[-1]:
            changed.setdefault(each.name, set()).add(max(each.since_version, OPSETS[0]))
    return {name: sorted(changed[name]) for name in sorted(changed)}
