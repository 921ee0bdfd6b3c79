"""Values for a model's inputs, such that what it computes from them is defined and finite."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from generators import dtypes
from generators.case import Feed
from generators.inputs import Fill, Input
from generators.programs.onnx.runners import Watcher
from generators.programs.onnx.undefined import share_of, undefined_share

Inputs = tuple[Input, ...]

# Both are in order of preference. Integers may be indices, divisors or shapes.
_SPANS = (1, 2), (0, 1), (1, 1), (0, 0), (3, 6), (-3, -1)
_WHOLE = [Fill(mode="whole", low=low, high=high) for low, high in _SPANS]
_RANGES = (-2, 2), (0.1, 2), (-0.9, 0.9), (0.1, 0.9), (1.1, 4), (-2, -0.1), (1e-3, 0.02), (8, 64)
_REAL = [Fill(mode="real", low=low, high=high) for low, high in _RANGES]
# A few elements that are not finite cost little, and the wider range finds more.
_SHARE_FORGIVEN = 0.1
_MOST_TRIES = 64


def with_each_integer_fill(inputs: Inputs) -> list[Inputs]:
    """Its floats have their first range."""
    inputs = _filled(inputs, range(len(inputs)), _REAL[0])
    integers = [n for n, tensor in enumerate(inputs) if tensor.dtype in dtypes.INTEGERS]
    return [_filled(inputs, integers, fill) for fill in _WHOLE] if integers else [inputs]


def with_best_values(model: onnx.ModelProto, inputs: Inputs, watch: Watcher) -> Inputs:
    """Tries other ranges, for all the inputs of a kind and then for each, until one is flawless."""

    def flaws(each: Inputs) -> tuple[float, float]:
        values = watch({tensor.name: tensor.array() for tensor in each})
        return (math.inf, 0) if values is None else _flaws(model, values)

    least = flaws(inputs)
    for group, fill in itertools.islice(_changes(inputs), _MOST_TRIES):
        if not any(least):
            break
        if (other := _filled(inputs, group, fill)) != inputs and (found := flaws(other)) < least:
            inputs, least = other, found
    return inputs


def _changes(inputs: Inputs) -> Iterator[tuple[list[int], Fill]]:
    floats = [n for n, tensor in enumerate(inputs) if dtypes.is_float(tensor.dtype)]
    integers = [n for n, tensor in enumerate(inputs) if tensor.dtype in dtypes.INTEGERS]
    singles = [[n] for kind in (floats, integers) if len(kind) > 1 for n in kind]
    # The indices of a scatter must all differ, and lie within some extent.
    extents = sorted({n for tensor in inputs for n in tensor.shape if n > 1})
    whole = [*_WHOLE, *(Fill(mode="count", low=0, high=n - 1) for n in extents)]
    for group in filter(None, (floats, integers, *singles)):
        yield from ((group, fill) for fill in (_REAL if group[0] in floats else whole))


def _filled(inputs: Inputs, group: Sequence[int], fill: Fill) -> Inputs:
    return tuple(t.but(data=fill.but(seed=n)) if n in group else t for n, t in enumerate(inputs))


def _flaws(model: onnx.ModelProto, values: Feed) -> tuple[float, float]:
    """How much is undefined, and how much is NaN anywhere or infinite in an output."""
    outputs = {output.name for output in model.graph.output}
    shares = (
        share_of(~np.isfinite(array) if name in outputs else np.isnan(array))
        for name, array in values.items()
        if dtypes.is_float(array.dtype.name)
    )
    return undefined_share(model, values), sum(share for share in shares if share > _SHARE_FORGIVEN)
