"""Plain loops over the elements of a tile that the running thread holds in its registers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tvm import sym, tirx

from fuzz.fixes.tirx._layouts import start_of

# For each axis of threads: how many threads lie between its steps, and how many steps it has.
_THREAD_AXES = {
    "tx": (1, 1024),
    "laneid": (1, 32),
    "tid_in_wg": (1, 128),
    "warpid": (32, 32),
    "wid_in_wg": (32, 4),
    "wgid": (128, 8),
}


def thread_places(context: Any) -> dict[str, Any]:
    """The running thread's index along each axis of threads."""
    thread = context.launch_params["threadIdx.x"].var
    return {name: thread // step % count for name, (step, count) in _THREAD_AXES.items()}


def is_spread(region: Any) -> bool:
    """Whether it lies in the registers of several threads."""
    digits = getattr(region.source.layout, "shard", ())
    return region.source.scope() == "local" and any(each.axis.is_thread() for each in digits)


def lengths_of(region: Any) -> list[int]:
    return [int(each.extent) for each in region.region]


def sliced_layout(region: Any) -> Any:
    """None where no layout describes the region."""
    ends = [(each.min, each.min + each.extent) for each in region.region]
    return region.source.layout.slice(list(region.source.shape), ends)


def holders_of(region: Any) -> np.ndarray:
    """For each element, the first thread that has it."""
    buffer = region.source
    places = np.ix_(*(int(each.min) + np.arange(int(each.extent)) for each in region.region))
    flat = np.ravel_multi_index(places, [int(each) for each in buffer.shape])
    digits = np.unravel_index(flat, [int(each.extent) for each in buffer.layout.shard])
    steps = [
        int(each.stride) * _THREAD_AXES.get(each.axis.name, (0, 0))[0]
        for each in buffer.layout.shard
    ]
    return np.asarray(sum(digit * step for digit, step in zip(digits, steps, strict=True)))


def placed_in(region: Any, offsets: Sequence[Any]) -> list[Any]:
    """The indices of an element, from its offsets along the region's axes that are not of 1."""
    remaining = iter(offsets)
    return [each.min + (next(remaining) if each.extent > 1 else 0) for each in region.region]


class Registers:
    """What a thread sees of one tile's storage."""

    def __init__(self, region: Any) -> None:
        self.region, self.tile = region, region.source
        layout, scope = self.tile.layout, self.tile.scope()
        span = (layout.storage() if scope == "local" else layout).span()
        self.flat = tirx.decl_buffer(
            (span,), self.tile.dtype, "own", elem_offset=self.tile.elem_offset, scope=scope
        )
        self.declaration = tirx.DeclBuffer(self.flat, data=self.tile.data)

    def address(self, indices: Sequence[Any]) -> list[Any]:
        places = self.tile.layout.apply(*indices, shape=list(self.tile.shape))
        return [places.get("m", 0)]

    def each(self, context: Any, statement: Callable[[list[Any], list[Any]], Any]) -> Any:
        """`statement(its offsets in the region, its address)` for each that is in the region."""
        layout = self.tile.layout
        turn, turns, flat, weight = tirx.Var("turn", "int32"), 1, 0, 1
        here = {name: at - start_of(layout, name) for name, at in thread_places(context).items()}
        left: dict[str, Any] = {}
        for n, each in reversed([*enumerate([*layout.replica, *layout.shard])]):
            name, extent, stride = each.axis.name, int(each.extent), int(each.stride)
            if each.axis.is_thread():
                digit = here[name] // max(stride, 1) % extent
                left[name] = left.get(name, here[name]) - digit * stride
            else:
                digit, turns = turn // turns % extent, turns * extent
            if n >= len(layout.replica):
                flat, weight = flat + digit * weight, weight * extent
        shape = [int(each) for each in self.tile.shape]
        indices = [flat // math.prod(shape[n + 1 :]) % shape[n] for n in range(len(shape))]
        pairs = [
            (at - axis.min, axis) for at, axis in zip(indices, self.region.region, strict=True)
        ]
        is_mine = [each == 0 for each in left.values()]
        is_inside = [tirx.all(offset >= 0, offset < axis.extent) for offset, axis in pairs]
        body = statement([offset for offset, _ in pairs], self.address(indices))
        body = tirx.IfThenElse(tirx.all(*is_mine, *is_inside), body, None)
        return tirx.For(turn, 0, turns, tirx.ForKind.SERIAL, body)


def copied_by_holders(call: Any, context: Any) -> Any:
    """A copy between registers and memory, one element at a time."""
    target, source = call.args[:2]
    is_load = target.source.scope() == "local"
    own, other = (Registers(target), source) if is_load else (Registers(source), target)

    def moved(offsets: list[Any], address: list[Any]) -> Any:
        long = [each for each, n in zip(offsets, lengths_of(own.region), strict=True) if n > 1]
        sides = [(own.flat, address), (other.source, placed_in(other, long))]
        (buffer, indices), read = sides if is_load else sides[::-1]
        return tirx.BufferStore(buffer, tirx.BufferLoad(*read), indices)

    return tirx.PrimFunc([], tirx.SeqStmt([own.declaration, own.each(context, moved)]))


def register_side(call: Any) -> Any:
    """Of a copy between registers and memory. None of any other."""
    sides = [each for each in call.args[:2] if each.source.scope() == "local"]
    return sides[0] if len(sides) == 1 else None


def starts_at_a_multiple(region: Any, of: int) -> bool:
    layout = sliced_layout(region)
    offsets = getattr(layout, "tile_layout", layout).offset
    start = sum((each for axis, each in offsets.items() if not axis.is_thread()), tirx.const(0))
    return bool(sym.Analyzer().can_prove_equal(start % of, 0))


def straddles_words(region: Any) -> bool:
    """Whether any of its pairs of 16-bit registers starts at an odd place."""
    strides = [int(each.stride) for each in region.source.layout.storage().shard if each.extent > 1]
    return not starts_at_a_multiple(region, 2) or any(each % 2 for each in strides if each > 1)
