"""A user's ONNX model, with the feed that comes with it or one that is made."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper
from pydantic import ValidationError

from fuzz.cli.readers import feeds
from generators import dtypes
from generators.case import Case
from generators.inputs import MADE_EXTENT, Fill, Input
from generators.programs.onnx import OnnxModel
from generators.programs.onnx.model import every_node
from generators.programs.onnx.runners import run_onnx_reference
from triage import files
from triage.errors import BadInput, first_problem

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


def read_case(path: Path, feed_path: Path | None) -> Case:
    model = _read_model(path)
    inputs = _read_inputs(model, path, feed_path)
    plain = _plain_names(model)
    inputs = tuple(tensor.but(name=plain[tensor.name]) for tensor in inputs)
    return Case(program=OnnxModel.of(model), inputs=inputs)


def _read_inputs(model: onnx.ModelProto, path: Path, feed_path: Path | None) -> tuple[Input, ...]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    declared = [_declared(value) for value in model.graph.input if value.name not in weights]
    for output in model.graph.output:
        _declared(output)
    beside = (path.with_suffix(".npz"), path.parent / "test_data_set_0")
    feed_path = feed_path or next((each for each in beside if each.exists()), None)
    try:
        if feed_path is None:
            return _made_inputs(model, declared)
        feed = feeds.read_feed(feed_path, [each.name for each in declared])
        # An initializer that is listed as an input is a default, which the feed may replace.
        for name, dtype, shape in (
            _declared(v) for v in model.graph.input if v.name in weights.keys() & feed
        ):
            array = feeds.take(feed, feed_path, name, dtype, shape)
            weights[name].CopyFrom(onnx.numpy_helper.from_array(array, name))
        inputs = tuple(
            Input.of(each.name, feeds.take(feed, feed_path, *each), symbols=each.symbols)
            for each in declared
        )
        _require_one_size_per_symbol(inputs, feed_path)
        return inputs
    except ValidationError as error:
        raise BadInput(f"{path}: {first_problem(error)}.") from None


def _read_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_from_string(files.read_bytes(path))
        sizes = [math.prod(tensor.dims) for tensor in model.graph.initializer]
        if sum(sizes) > files.MAX_FILE_BYTES // 4:
            raise BadInput(
                f"{path} has {sum(sizes)} weights; the limit is {files.MAX_FILE_BYTES // 4}."
            )
        external_data_helper.load_external_data_for_model(model, str(path.parent))
        onnx.checker.check_model(model)
    except (DecodeError, onnx.checker.ValidationError, ValueError, OSError) as error:
        why = " ".join(str(error).split())[:300].rstrip(".")
        raise BadInput(f"{path} is not a valid ONNX model: {why}.") from None
    if not model.graph.output:
        raise BadInput(f"{path} has no outputs.")
    return model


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


def _made_inputs(model: onnx.ModelProto, declared: list[_Declared]) -> tuple[Input, ...]:
    def made(each: _Declared, seed: int, integers: Fill) -> Input:
        fill = integers if each.dtype in dtypes.INTEGERS else Fill(mode="real", low=-2, high=2)
        shape = tuple(MADE_EXTENT if isinstance(d, str) else d for d in each.shape or ())
        return Input(
            name=each.name,
            shape=shape,
            dtype=each.dtype,
            data=fill.but(seed=seed),
            symbols=each.symbols,
        )

    def runs(inputs: tuple[Input, ...]) -> bool:
        return run_onnx_reference(model, {t.name: t.array() for t in inputs}) is not None

    choices = [
        tuple(made(each, n, fill) for n, each in enumerate(declared)) for fill in _INTEGER_FILLS
    ]
    if all(each.dtype not in dtypes.INTEGERS for each in declared):
        return choices[0]
    return next(filter(runs, choices), choices[1])


def _plain_names(model: onnx.ModelProto) -> dict[str, str]:
    """Renames values to identifiers, since TVM copies names into its CUDA source as they are."""
    plain, taken = {"": ""}, set()

    def renamed(name: str) -> str:
        if name not in plain:
            plain[name] = re.sub(r"^(?=\d)|\W", "_", name, flags=re.ASCII)
            while plain[name] in taken:
                plain[name] += "_"
            taken.add(plain[name])
        return plain[name]

    nodes = list(every_node(model.graph))
    graphs = [model.graph, *(a.g for node in nodes for a in node.attribute if a.HasField("g"))]
    for graph in graphs:
        sparse = [tensor.values for tensor in graph.sparse_initializer]
        for values in (graph.input, graph.output, graph.value_info, graph.initializer, sparse):
            for value in values:
                value.name = renamed(value.name)
    for node in nodes:
        node.input[:], node.output[:] = map(renamed, [*node.input]), map(renamed, [*node.output])
    return plain
