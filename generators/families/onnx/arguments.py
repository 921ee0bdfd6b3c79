"""A value for any attribute or parameter of a schema: by its name, or else by its type."""

import re
from collections.abc import Callable
from typing import Any

from onnx import defs, helper

from generators.families.operands import Operands
from generators.programs.onnx.schemas import element_type

_KINDS = defs.OpSchema.AttrType
_AND = r",? (?:or|and) |, "
_DTYPES = ("float32", "float32", "float16", "float64", "int32", "int64", "int8", "uint8", "bool")


def _any_dtype(o: Operands) -> int:
    return element_type(o.pick(*_DTYPES))


# ONNX gives a name one meaning in all of its operators. None leaves it out.
_BY_NAME: dict[str, Callable[[Operands], Any]] = {
    "axis": lambda o: o.axis,
    "axes": lambda o: o.axes,
    "perm": Operands.permutation,
    "k": lambda o: o.between(-3, 3),
    "start end": lambda o: o.between(-5, 5),
    "p": lambda o: o.between(1, 3),
    "size": lambda o: o.pick(1, 3, 5),
    "repeats": lambda o: o.each((1, 2, 3), o.rank),
    "epsilon": lambda o: o.pick(1e-5, 0.1),
    "num_groups": lambda o: o.groups,
    "to dtype output_dtype": _any_dtype,
    "stash_type softmax_precision": lambda o: element_type(o.pick("float32", "float64")),
    # A lower precision may or may not be used, and the rest make the result random or unordered.
    "precision seed training_mode sorted": lambda o: None,
}
BY_NAME = {name: draw for names, draw in _BY_NAME.items() for name in names.split()}


def words_of(attribute: defs.OpSchema.Attribute) -> list[str]:
    """A schema gives the choices only in its text: listed with the default, quoted or in capitals.

    Where the text has other such words, a row must give the choices.
    """
    text, default = attribute.description, attribute.default_value.s.decode()
    bare = re.sub(r" ?\((the )?default\)|[\"'`]", "", text)
    lists = (re.split(_AND, each[0]) for each in re.finditer(rf"\w+(?:(?:{_AND})\w+)+", bare))
    listed = next((each for each in lists if default in each), [])
    marked = re.findall(r"(?<=[\"'`])\w{3,}(?=[\"'`])|\b[A-Z_]{3,}\b", text)
    return sorted({default, *listed, *marked} - {""})


def attribute_value(o: Operands, attribute: defs.OpSchema.Attribute) -> Any:
    if attribute.name in BY_NAME:
        return BY_NAME[attribute.name](o)
    has_default = bool(attribute.default_value.name)
    default = helper.get_attribute_value(attribute.default_value) if has_default else None
    if attribute.type == _KINDS.FLOAT:
        return o.pick(0.5, 1.0, 2.0, default)
    if attribute.type == _KINDS.STRING:
        return o.pick(*words_of(attribute), None)
    if attribute.type == _KINDS.INT:
        return o.between(0, 1) if default in (0, 1) else o.between(1, 4)
    return None
