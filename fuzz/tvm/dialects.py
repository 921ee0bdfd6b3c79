"""How earlier releases of TVM spell the IR that the mirror gives. Our names follow the pinned one.

A row acts wherever TVM has the name that it translates, so a build between two releases needs none
of its own. A new release needs a row for each thing that it renames.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tvm


class Made(NamedTuple):
    """A node that this TVM has in another form. Its fields are yet to be mirrored."""

    tag: str
    fields: dict[str, Any]


def made(tag: str, **fields: Any) -> Made:
    return Made(tag, fields)


TAGS = {
    # Up to 0.26.
    "BufferLoad": "TensorLoad",
    "BufferRegion": "TensorRegion",
    "Constant": "GenericConst",
    "DataTypeImm": "GenericConst",
    # Up to 0.25.
    "Buffer": "Var",
    "SizeVar": "Var",
    "ObjectStructInfo": "AnyType",
    **{f"{each}StructInfo": f"{each}Type" for each in ("Tensor", "Shape", "Tuple", "Func", "Prim")},
}
# By TVM's tag, or by none for a field of any node.
FIELDS = {
    # Up to 0.26.
    ("BufferLoad", "buffer"): "source",
    ("BufferRegion", "buffer"): "source",
    ("Constant", "data"): "value",
    # Up to 0.25.
    ("", "struct_info_"): "ty",
    ("", "sinfo_args"): "ty_args",
    ("", "ret_struct_info"): "ret_ty",
    ("MatchCast", "struct_info"): "ty",
}
_OPERATIONS = {
    "tirx.bitwise_and": "BitwiseAnd",
    "tirx.bitwise_or": "BitwiseOr",
    "tirx.bitwise_xor": "BitwiseXor",
    "tirx.bitwise_not": "BitwiseNot",
    "tirx.shift_left": "LShift",
    "tirx.shift_right": "RShift",
}
_MOVED = {f"tirx.{name}": f"prim.{name}" for name in ("if_then_else", "likely", "ceil", "log2")}


def _scalar(dtype: Any) -> Made:
    if str(dtype) == "handle":
        return made("PointerType", element_type=made("PrimType", dtype=""))
    return made("PrimType", dtype=str(dtype))


def _type(expression: Any) -> Any:
    if not hasattr(expression, "dtype") or hasattr(expression, "ty"):
        return expression.ty
    annotation = getattr(expression, "type_annotation", None)
    return annotation if isinstance(annotation, tvm.ir.PointerType) else _scalar(expression.dtype)


def _buffer_type(buffer: Any) -> Made:
    kept = {name: getattr(buffer, name) for name in ("shape", "strides", "elem_offset")}
    return made("BufferType", dtype=_scalar(buffer.dtype), storage_scope=buffer.scope(), **kept)


def _parameters(function: Any) -> list[Any]:
    return [function.buffer_map.get(each, each) for each in function.params]


def adapters(tag: str, fields: set[str]) -> dict[str, Callable[[Any], Any]]:
    """Getters for our fields that TVM's node lacks, or has in another form."""
    rows: list[tuple[bool, str, Callable[..., Any]]] = [
        # Up to 0.26.
        (tag == "Op", "name", lambda op: _MOVED.get(op.name, op.name)),
        # Up to 0.25.
        ("dtype" in fields and not tag.endswith(("Type", "Info", "Attrs")), "ty", _type),
        (tag == "Buffer", "ty", _buffer_type),
        (tag == "DeclBuffer" and "data" not in fields, "data", lambda each: each.buffer.data),
        (tag == "TensorStructInfo", "dtype", lambda ty: _scalar(ty.dtype) if ty.dtype else None),
        ("buffer_map" in fields, "params", _parameters),
        ("vid" in fields, "name", lambda variable: variable.name_hint),
        # An attribute that names no dtype has an empty one.
        *(
            (tag.endswith("Attrs"), name, lambda attrs, name=name: getattr(attrs, name) or None)
            for name in fields & {"dtype", "out_dtype"}
        ),
    ]
    return {name: getter for applies, name, getter in rows if applies}


def whole(tag: str, value: Any) -> Made | None:
    """Where its kind in our names depends on what it holds."""
    if tag == "PrimValue":
        return made("Cast", value=value.value, ty=_type(value.value))
    name = getattr(value.op, "name", "") if tag == "Call" else ""
    if name in _OPERATIONS:
        return made(_OPERATIONS[name], ty=_type(value), **dict(zip("ab", value.args, strict=False)))
    if name == "tirx.large_uint_imm":
        low, high = (each.value for each in value.args)
        return made("IntImm", value=high << 32 | low, ty=_type(value))
    return made("Return", value=value.args[0]) if name == "tirx.ret" else None
