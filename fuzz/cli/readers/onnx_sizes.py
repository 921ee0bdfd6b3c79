"""The sizes at which a model's named dimensions are tried."""

import functools
import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import onnx

from generators.case import Feed
from generators.inputs import (
    LARGE_EXTENT,
    MADE_EXTENT,
    MAX_DRY_BYTES,
    MAX_ELEMENTS,
    Input,
    sizes_of,
)
from generators.programs.onnx import dimensions
from generators.programs.onnx.runners import Watcher, watchers
from generators.programs.onnx.shapes import shapes_at
from generators.programs.onnx.undefined import undefined_share

Sizes = dict[str, int]
Asked = Mapping[str, tuple[int, ...]]

# For a first run. The later ones suit expressions such as n/4, and models of images.
_FIRST = (MADE_EXTENT, 4, 8, 12, 32, 64, 224, 1)
_MOST_FIRSTS = 64
# The first that the model takes. 37 is over a warp, and fills no tile.
_ODD = (37, 9, 5, MADE_EXTENT)
# For a model that takes no odd size. Each is an odd multiple of what such a model may need.
_EVEN = (36, 40, 96, 12, 8, 4, 2)
# In all the values of a run at a size that we choose, unless the first run has more.
_MOST_ELEMENTS = 2**24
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


class OtherSizes:
    """For a model whose first run has these inputs. Its reference says which sizes it takes."""

    def __init__(self, model: onnx.ModelProto, inputs: Sequence[Input]) -> None:
        self.model, self.inputs, self.own = model, inputs, sizes_of(inputs)
        self.names = dimensions.free(self.own)
        feed = {tensor.name: tensor.array() for tensor in inputs}
        # onnx.reference runs much that is not valid, so it has a say only where it is alone.
        able = ((watch, values) for watch in strict_watchers(model) if (values := watch(feed)))
        found: tuple[Watcher, Feed] = next(able, (lambda feed: None, {}))
        self.watch, self.first = found
        self._tried: dict[tuple[int, ...], bool] = {}

    def reruns(self, asked: Asked) -> list[Sizes]:
        """Every combination that was asked for, each other name alone, and then those all at 1."""
        others = [name for name in self.names if name not in asked]
        combinations = [
            dict(zip(asked, e, strict=True)) for e in itertools.product(*asked.values())
        ]
        runs = [self._as_asked(sizes, others) for sizes in combinations]
        start = next(filter(None, runs), self.own)
        for name in others:
            runs += [self._taken(start | {name: 1}), self._odd(start, name, others)]
        runs.append(self._taken(start | dict.fromkeys(others, 1)))
        distinct = {(*sizes.values(),): sizes for sizes in runs if sizes and sizes != self.own}
        return [*distinct.values()]

    def dry_runs(self) -> list[Sizes]:
        """For each name the largest size that the model can have, with the others small."""
        uninferred = shapes_at(self.model, self.inputs, {}).refusing
        small = self._taken(dict.fromkeys(self.names, 1)) or self.own

        def is_possible(sizes: Sizes) -> bool:
            values, refusing = shapes_at(self.model, self.inputs, sizes)
            return refusing <= uninferred and all(
                a.nbytes <= MAX_DRY_BYTES for a in values.values()
            )

        found = {}
        for name in self.names:
            # Only a name that the reference has let change is free: ONNX's inference misses much.
            if other := self._odd(self.own, name, self.names):
                tied = [each for each in self.names if other[each] != self.own[each]]
                steps = {unit << n for unit in (1, self.own[name] or 1) for n in range(18)}
                ladder = [
                    *sorted((n for n in steps if other[name] < n <= LARGE_EXTENT), reverse=True)
                ]
                choices = (self._completed(small | dict.fromkeys(tied, n)) for n in ladder)
                sizes = next(filter(is_possible, filter(None, choices)), other)
                found[(*sizes.values(),)] = sizes
        return [*found.values()]

    def _as_asked(self, sizes: Sizes, others: Sequence[str]) -> Sizes | None:
        """Other names may have to equal one that was given."""
        alike = (dict.fromkeys(others, size) | sizes for size in sizes.values())
        return next(filter(None, (self._taken(e, is_asked=True) for e in (sizes, *alike))), None)

    def _odd(self, start: Sizes, name: str, others: Sequence[str]) -> Sizes | None:
        """Alone if it can, and otherwise with the names that have its size."""
        own, elements = start[name], sum(array.size for array in self.first.values())
        most = max(own * _MOST_ELEMENTS // max(elements, 1), own + 2, MADE_EXTENT)
        # A feed's large size may be near the least that the model takes.
        sizes = [n for n in (*_ODD, own + 1 + own % 2, *_EVEN, 2 * own) if n != own]
        sizes.sort(key=lambda n: n > most)
        groups = [name], [each for each in others if start[each] == own]
        choices = (start | dict.fromkeys(group, n) for n in sizes for group in groups)
        return next(filter(None, map(self._taken, choices)), None)

    def _completed(self, sizes: Sizes) -> Sizes | None:
        return dimensions.completed(self.own, {n: (self.own | sizes)[n] for n in self.names})

    def _taken(self, changes: Sizes, *, is_asked: bool = False) -> Sizes | None:
        """All the sizes, if the model takes them."""
        if (sizes := self._completed(changes)) is None:
            return None
        if any(math.prod(tensor.shape_at(sizes)) > MAX_ELEMENTS for tensor in self.inputs):
            return None
        if (key := (*sizes.values(), is_asked)) not in self._tried:
            values = self.watch({tensor.name: tensor.resized(sizes) for tensor in self.inputs})
            self._tried[key] = values is not None and (is_asked or self._is_sound(values))
        return sizes if self._tried[key] else None

    def _is_sound(self, values: Feed) -> bool:
        """No output has become empty, and nothing undefined, as repeated indices would be."""
        names = {output.name for output in self.model.graph.output} & self.first.keys()
        if any(self.first[name].size and not values[name].size for name in names):
            return False
        return (
            not undefined_share(self.model, values) or undefined_share(self.model, self.first) > 0
        )
