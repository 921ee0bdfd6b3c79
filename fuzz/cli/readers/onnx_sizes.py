"""The sizes at which an ONNX model's named dimensions are tried."""

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import onnx

from generators.case import Feed
from generators.inputs import (
    MADE_EXTENT,
    MAX_DRY_BYTES,
    Input,
    sizes_of,
)
from generators.programs.onnx import dimensions
from generators.programs.onnx.runners import Watcher, watchers
from generators.programs.onnx.shapes import shapes_at
from generators.programs.onnx.undefined import undefined_share
from generators.programs.sizes import Asked, OtherSizes, Sizes

# For a first run. The later ones suit expressions such as n/4, and models of images.
_FIRST = (MADE_EXTENT, 4, 8, 12, 32, 64, 224, 1)
_MOST_FIRSTS = 64
_WINDOWED = ("AveragePool", "Conv", "ConvInteger", "LpPool", "MaxPool")


def first_sizes(model: onnx.ModelProto, declared: Collection[str], asked: Asked) -> Iterator[Sizes]:
    """For inputs that are made, in order of preference. A weight may dictate a size."""
    names = dimensions.free(declared)
    fixed = {name: asked[name][0] for name in names if name in asked}
    extents = sorted({n for tensor in model.graph.initializer for n in tensor.dims if n > 1})
    together = (dict.fromkeys(names, n) for n in (*_FIRST, *fixed.values()))
    groups = [*([name] for name in names), names]
    apart = (
        dict.fromkeys(names, MADE_EXTENT) | dict.fromkeys(g, n) for n in extents for g in groups
    )
    choices = (dimensions.completed(declared, each | fixed) for each in (*together, *apart))
    distinct = {(*sizes.items(),): sizes for sizes in choices if sizes is not None}
    return itertools.islice(distinct.values(), _MOST_FIRSTS)


def strict_watchers(model: onnx.ModelProto) -> Iterator[Watcher]:
    """onnxruntime takes a window that is larger than its input, for which ONNX has no result."""
    shapes = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
    nodes = [node for node in model.graph.node if node.op_type in _WINDOWED]

    def strictly(watch: Watcher, feed: Feed) -> Feed | None:
        if (values := watch(feed)) is None:
            return None
        known = shapes | {name: array.shape for name, array in values.items()}
        return None if any(_overhangs(node, known) for node in nodes) else values

    return (functools.partial(strictly, watch) for watch in watchers(model))


def _overhangs(node: onnx.NodeProto, shapes: Mapping[str, tuple[int, ...]]) -> bool:
    given = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    if given.get("ceil_mode") or given.get("auto_pad", b"").startswith(b"SAME"):
        return False
    extents = shapes[node.input[0]][2:]
    kernel = np.array(given.get("kernel_shape") or shapes[node.input[1]][2:])
    pads = np.reshape(given.get("pads", (0, 0)), (2, -1)).sum(0)
    return bool(((kernel - 1) * given.get("dilations", 1) >= pads + extents).any())


class OnnxSizes(OtherSizes):
    """For a model whose first run has these inputs. Its reference says which sizes it takes."""

    def __init__(self, model: onnx.ModelProto, inputs: Sequence[Input]) -> None:
        feed = {tensor.name: tensor.array() for tensor in inputs}
        # onnx.reference runs much that is not valid, so it has a say only where it is alone.
        able = ((watch, values) for watch in strict_watchers(model) if (values := watch(feed)))
        found: tuple[Watcher, Feed] = next(able, (lambda feed: None, {}))
        self.model, (self.watch, self.first), own = model, found, sizes_of(inputs)
        self._uninferred = shapes_at(model, inputs, {}).refusing
        elements = sum(array.size for array in self.first.values())
        super().__init__(inputs, own, dimensions.free(own), elements, {})

    def _with_the_rest(self, sizes: Sizes) -> Sizes | None:
        return dimensions.completed(self.own, sizes)

    def _takes(self, sizes: Sizes, *, is_asked: bool) -> bool:
        values = self.watch({tensor.name: tensor.resized(sizes) for tensor in self.inputs})
        return values is not None and (is_asked or self._is_sound(values))

    def _is_possible(self, sizes: Sizes) -> bool:
        values, refusing = shapes_at(self.model, self.inputs, sizes)
        is_small = all(array.nbytes <= MAX_DRY_BYTES for array in values.values())
        return refusing <= self._uninferred and is_small

    def _is_sound(self, values: Feed) -> bool:
        """No output has become empty, and nothing undefined, as repeated indices would be."""
        names = {output.name for output in self.model.graph.output} & self.first.keys()
        if any(self.first[name].size and not values[name].size for name in names):
            return False
        return (
            not undefined_share(self.model, values) or undefined_share(self.model, self.first) > 0
        )
