"""A user's ONNX model, with the feed that comes with it or one that is made."""

import faulthandler
import functools
import math
import multiprocessing
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError
from onnx import external_data_helper
from pydantic import ValidationError

from fuzz.cli.readers.onnx_names import with_plain_names
from fuzz.cli.readers.onnx_sizes import OnnxSizes, first_sizes, strict_watchers
from fuzz.cli.readers.onnx_values import with_best_values, with_each_integer_fill
from fuzz.feeds import FeedFile, feed_beside
from generators import dtypes
from generators.case import Case
from generators.inputs import MAX_ELEMENTS, Fill, Input, sizes_of
from generators.programs.onnx import OnnxModel, dimensions
from generators.programs.onnx.model import every_graph, every_node
from generators.programs.onnx.shapes import shapes_at
from generators.programs.sizes import Asked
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
_HANDLED = {"bool", *dtypes.NUMERIC, *dtypes.FLOAT8}
_UNNAMED = "?"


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


def read_case(path: Path, feed: FeedFile | None, dims: Asked = MappingProxyType({})) -> Case:
    """`dims` gives the sizes to try. Names that the model lacks are left for other files."""
    # In a process of its own, since onnxruntime dies of some models.
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), faulthandler.disable) as apart:
        try:
            return apart.submit(_read_case, path, feed, dict(dims)).result()
        except BrokenProcessPool:
            raise OutOfScope("its reference dies of it") from None


def _read_case(path: Path, feed: FeedFile | None, dims: Asked) -> Case:
    model = _read_model(path)
    try:
        written = _read_inputs(model, path, feed, dims)
        inputs = with_plain_names(model, written)
    except ValidationError as error:
        raise BadInput(f"{path}: {first_problem(error)}.") from None
    case = Case(program=OnnxModel.of(model), inputs=inputs, may_sample=True)
    if not sizes_of(inputs):
        return case
    other, names = OnnxSizes(model, inputs), zip(sizes_of(inputs), sizes_of(written), strict=True)
    labels = {symbol: name for symbol, name in names if symbol in other.names}
    asked = {symbol: dims[name] for symbol, name in labels.items() if name in dims}
    reruns = other.reruns(asked)
    for symbol, size in other.left_out(asked, reruns):
        raise _unusable(path, f"{labels[symbol]}={size}")
    return case.but(reruns=reruns, dry_runs=other.dry_runs(), labels=labels)


def _unusable(path: Path, sizes: str) -> BadInput:
    return BadInput(
        f"{path} cannot be run with {sizes}: its reference refuses that, or an input would have "
        f"over {MAX_ELEMENTS} elements. Give --dim another size."
    )


def dimension_names(path: Path) -> set[str]:
    """The names that `dims` may give sizes to, as the model's author wrote them."""
    graph = _parse(path).graph
    shapes = (value.type.tensor_type.shape for value in graph.input)
    return set(dimensions.free({d.dim_param for s in shapes for d in s.dim} - {"", _UNNAMED}))


def _read_inputs(
    model: onnx.ModelProto, path: Path, feed: FeedFile | None, dims: Asked
) -> tuple[Input, ...]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    declared = [_declared(value) for value in model.graph.input if value.name not in weights]
    for output in model.graph.output:
        _declared(output)
    if (feed := feed or feed_beside(path, path.parent / "test_data_set_0")) is None:
        return _made_inputs(model, declared, path, dims)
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
    for name, array in shapes_at(model, inputs, {}).values.items():
        if array.size > MAX_ELEMENTS:
            raise BadInput(
                f'{path}: "{name}" has {array.size} elements; the limit is {MAX_ELEMENTS}.'
            )


def _made_inputs(
    model: onnx.ModelProto, declared: list[_Declared], path: Path, dims: Asked
) -> tuple[Input, ...]:
    names = [*dict.fromkeys(d for each in declared for d in each.shape or () if isinstance(d, str))]

    def made(sizes: Mapping[str, int]) -> tuple[Input, ...]:
        inputs = tuple(
            Input(
                name=each.name,
                shape=tuple(sizes[d] if isinstance(d, str) else d for d in each.shape or ()),
                dtype=each.dtype,
                data=Fill(mode="ones"),
                symbols=each.symbols,
            )
            for each in declared
        )
        _require_small_values(model, inputs, path)
        return inputs

    def choices(asked: Asked) -> Iterator[tuple[Input, ...]]:
        for n, sizes in enumerate(first_sizes(model, names, asked)):
            # Only the size that we would rather have is refused for being too large.
            with suppress(*(BadInput, ValidationError) * bool(n)):
                yield from with_each_integer_fill(made(sizes))

    for watch in strict_watchers(model):
        for asked in (dims, {}) if dims.keys() & names else ({},):
            for inputs in choices(asked):
                if watch({tensor.name: tensor.array() for tensor in inputs}) is None:
                    continue
                if not asked and (given := [f"{n}={dims[n][0]}" for n in names if n in dims]):
                    raise _unusable(path, ", ".join(given))
                return with_best_values(model, inputs, watch)
    # TVM may yet fail to compile it.
    return next(choices(dims), None) or with_each_integer_fill(made(dict.fromkeys(names, 1)))[0]
