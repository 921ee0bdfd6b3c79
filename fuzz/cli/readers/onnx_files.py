"""A user's ONNX model, with the feed that comes with it or one that is made."""

import copy
import functools
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx import external_data_helper
from pydantic import ValidationError

from fuzz.cli.readers.onnx_names import with_plain_names
from fuzz.feeds import FeedFile, feed_beside
from generators import dtypes
from generators.case import Case
from generators.inputs import MADE_EXTENT, MAX_ELEMENTS, Fill, Input
from generators.programs.onnx import OnnxModel, dimensions
from generators.programs.onnx.model import every_graph, every_node
from generators.programs.onnx.runners import run_either
from triage import files
from triage.errors import BadInput, first_problem

# The onnx package's name for each form, by suffix. A `.json` file may also be one of our cases.
FORMATS = {
    **dict.fromkeys((".onnx", ".pb"), "protobuf"),
    **dict.fromkeys((".onnxtxt", ".onnxtext"), "onnxtxt"),
    **dict.fromkeys((".txtpb", ".textproto", ".prototxt", ".pbtxt"), "textproto"),
    **dict.fromkeys((".onnxjson", ".json"), "json"),
}
_INVALID = (
    *(DecodeError, json_format.ParseError, text_format.ParseError, onnx.parser.ParseError),
    *(onnx.checker.ValidationError, ValueError, OSError),
)
# For every symbol. The first that gives each expression a whole, positive value is used.
_MADE_EXTENTS = (MADE_EXTENT, 4, 8, 12, 32, 64)
_HANDLED = {"bool", *dtypes.NUMERIC, *dtypes.FLOAT8}
_UNNAMED = "?"
# Integers may be indices, divisors or shapes. The first that the model accepts is used.
_INTEGER_FILLS = (Fill(mode="whole", low=1, high=2), Fill(mode="ones"), Fill(mode="zeros"))


class OutOfScope(Exception):
    """A valid model whose inputs or outputs are of a type that we cannot feed or compare."""


class _Declared(NamedTuple):
    name: str
    dtype: str
    # None where even the rank is left open.
    shape: tuple[int | str, ...] | None

    @property
    def symbols(self) -> tuple[str | None, ...]:
        """An open extent with no name of its own is built at the size that it is fed."""
        named = [d if isinstance(d, str) and d != _UNNAMED else None for d in self.shape or ()]
        return tuple(named) if any(named) else ()


def read_case(
    path: Path, feed: FeedFile | None, dims: Mapping[str, tuple[int, ...]] = MappingProxyType({})
) -> Case:
    """`dims` gives the sizes to try. Names that the model lacks are left for other files."""
    model = _read_model(path)
    try:
        written = _read_inputs(model, path, feed)
        inputs = with_plain_names(model, written)
    except ValidationError as error:
        raise BadInput(f"{path}: {first_problem(error)}.") from None
    plain = dict(zip(dimensions.sizes_of(written), dimensions.sizes_of(inputs), strict=True))
    reruns = [{plain[name]: size} for name in plain for size in dims.get(name, ())]
    return Case(program=OnnxModel.of(model), inputs=inputs, reruns=tuple(reruns))


def dimension_names(path: Path) -> set[str]:
    """The names that `dims` may give sizes to, as the model's author wrote them."""
    graph = _parse(path).graph
    shapes = (value.type.tensor_type.shape for value in graph.input)
    return set(dimensions.free({d.dim_param for s in shapes for d in s.dim} - {"", _UNNAMED}))


def _read_inputs(model: onnx.ModelProto, path: Path, feed: FeedFile | None) -> tuple[Input, ...]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    declared = [_declared(value) for value in model.graph.input if value.name not in weights]
    for output in model.graph.output:
        _declared(output)
    if (feed := feed or feed_beside(path, path.parent / "test_data_set_0")) is None:
        return _made_inputs(model, declared, path)
    # An initializer that is listed as an input is a default, which the feed may replace.
    for value in model.graph.input:
        if value.name in weights and value.name in feed.arrays:
            array = feed.take(-1, *_declared(value))
            weights[value.name].CopyFrom(onnx.numpy_helper.from_array(array, value.name))
    inputs = tuple(
        Input.of(each.name, feed.take(n, *each), symbols=each.symbols)
        for n, each in enumerate(declared)
    )
    _require_one_size_per_symbol(inputs, feed.path)
    _require_small_values(model, inputs, path)
    return inputs


@contextmanager
def _as_bad_input(path: Path) -> Iterator[None]:
    try:
        yield
    except _INVALID as error:
        why = " ".join(str(error).split())[:300].rstrip(".")
        raise BadInput(f"{path} is not a valid ONNX model: {why}.") from None


def _parse(path: Path) -> onnx.ModelProto:
    form = FORMATS[path.suffix.lower()]
    data = files.read_bytes(path) if form == "protobuf" else files.read_text(path)
    # One form is called experimental.
    with _as_bad_input(path), warnings.catch_warnings(action="ignore"):
        return onnx.load_from_string(data, form)


def _read_model(path: Path) -> onnx.ModelProto:
    model = _parse(path)
    with _as_bad_input(path):
        sizes = [math.prod(tensor.dims) for tensor in model.graph.initializer]
        if sum(sizes) > files.MAX_FILE_BYTES // 4:
            raise BadInput(
                f"{path} has {sum(sizes)} weights; the limit is {files.MAX_FILE_BYTES // 4}."
            )
        _load_external_data(model, path)
        onnx.checker.check_model(model)
    if not model.graph.output:
        raise BadInput(f"{path} has no outputs.")
    return model


def _load_external_data(model: onnx.ModelProto, path: Path) -> None:
    """The onnx package refuses links, and every file in a model hub's cache is one."""
    weights = [tensor for graph in every_graph(model.graph) for tensor in graph.initializer]
    weights += [a.t for node in every_node(model.graph) for a in node.attribute if a.HasField("t")]
    read = functools.cache(files.read_bytes)
    for tensor in filter(external_data_helper.uses_external_data, weights):
        place = external_data_helper.ExternalDataInfo(tensor)
        if Path(place.location).is_absolute() or ".." in Path(place.location).parts:
            raise BadInput(f"{path} keeps weights outside its folder, in {place.location}.")
        # The model may itself be a link to the folder that has its data.
        places = [each.parent / place.location for each in (path, path.resolve())]
        data, start = read(next(filter(Path.exists, places), places[0])), place.offset or 0
        end = len(data) if place.length is None else start + place.length
        if end > len(data):
            raise BadInput(f"{places[0]} is cut short: it has {len(data)} bytes, not {end}.")
        tensor.raw_data, tensor.data_location = data[start:end], onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def _declared(value: onnx.ValueInfoProto) -> _Declared:
    tensor = value.type.tensor_type
    if not tensor.elem_type:
        raise OutOfScope(f'"{value.name}" is not a plain tensor')
    try:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name
    except KeyError:
        dtype = f"type {tensor.elem_type}"
    if dtype not in _HANDLED:
        raise OutOfScope(f'"{value.name}" holds {dtype}, which tvm-fuzz does not compare')
    shape = tuple(
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param or _UNNAMED
        for dim in tensor.shape.dim
    )
    return _Declared(value.name, dtype, shape if tensor.HasField("shape") else None)


def _require_one_size_per_symbol(inputs: tuple[Input, ...], feed_path: Path) -> None:
    sizes: dict[str, int] = {}
    for tensor in inputs:
        for symbol, extent in zip(tensor.symbols, tensor.shape, strict=False):
            if symbol and sizes.setdefault(symbol, extent) != extent:
                raise BadInput(f'{feed_path} makes "{symbol}" both {sizes[symbol]} and {extent}.')


def _require_small_values(model: onnx.ModelProto, inputs: tuple[Input, ...], path: Path) -> None:
    """A broadcast can make a huge value of small ones."""
    sized, shapes = copy.deepcopy(model), {tensor.name: tensor.shape for tensor in inputs}
    for value in sized.graph.input:
        dims = value.type.tensor_type.shape.dim
        for dim, extent in zip(dims, shapes.get(value.name, ()), strict=False):
            dim.dim_value = extent
    graph = onnx.shape_inference.infer_shapes(sized).graph
    for value in (*graph.value_info, *graph.output):
        size = math.prod(dim.dim_value for dim in value.type.tensor_type.shape.dim)
        if size > MAX_ELEMENTS:
            raise BadInput(
                f'{path}: "{value.name}" has {size} elements; the limit is {MAX_ELEMENTS}.'
            )


def _made_sizes(declared: list[_Declared]) -> dict[str, int]:
    names = {d for each in declared for d in each.shape or () if isinstance(d, str)}

    def at(extent: int) -> dict[str, int | None]:
        sizes = dimensions.plain(dict.fromkeys(names, extent))
        known = (
            n for n in names if {*dimensions.NAME.findall(n)} <= sizes.keys() and n != _UNNAMED
        )
        return dict.fromkeys(names, extent) | {n: dimensions.value_of(n, sizes) for n in known}

    choices = [at(extent) for extent in _MADE_EXTENTS]
    chosen = next((sizes for sizes in choices if all(sizes.values())), choices[0])
    return {name: size or MADE_EXTENT for name, size in chosen.items()}


def _made_inputs(
    model: onnx.ModelProto, declared: list[_Declared], path: Path
) -> tuple[Input, ...]:
    sizes = _made_sizes(declared)

    def made(each: _Declared, seed: int, integers: Fill) -> Input:
        fill = integers if each.dtype in dtypes.INTEGERS else Fill(mode="real", low=-2, high=2)
        return Input(
            name=each.name,
            shape=tuple(sizes[d] if isinstance(d, str) else d for d in each.shape or ()),
            dtype=each.dtype,
            data=fill.but(seed=seed),
            symbols=each.symbols,
        )

    def runs(inputs: tuple[Input, ...]) -> bool:
        return run_either(model, {t.name: t.array() for t in inputs}) is not None

    choices = [
        tuple(made(each, n, fill) for n, each in enumerate(declared)) for fill in _INTEGER_FILLS
    ]
    _require_small_values(model, choices[0], path)
    if all(each.dtype not in dtypes.INTEGERS for each in declared):
        return choices[0]
    return next(filter(runs, choices), choices[1])
