"""TIRx tiles under layouts of any form, and scalar loops that fill and read them.

The loops use no tile primitive, so that a kernel tests one primitive alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

MEMORY = "m"
THREAD = "thread"
_WARP = 32
Window = tuple[slice, ...]


class Digit(NamedTuple):
    """A logical index is a number with mixed bases. Each digit steps through memory or threads."""

    extent: int
    stride: int
    axis: str = MEMORY


class Group(NamedTuple):
    """The threads that call a primitive together, and how many such groups a block has."""

    scope: str
    threads: int
    teams: int
    # Whether layouts name a warp and a lane, in place of one index.
    is_split: bool = False

    def indices(self) -> list[str]:
        total = self.threads * self.teams
        others = {
            "thread": [],
            "warp": [f"T.warp_id([{self.teams}])", "lane = T.lane_id([32])"],
            "wg": [
                f"T.warpgroup_id([{self.teams}])",
                "T.warp_id_in_wg([4])",
                "lane = T.lane_id([32])",
                "T.thread_id_in_wg([128])",
            ],
            "cta": [f"T.warp_id([{total // _WARP}])", "lane = T.lane_id([32])"],
        }
        return [
            *others[self.scope],
            f"tid = T.thread_id([{total}])",
            f"g, me = T.meta_var((tid // {self.threads}, tid % {self.threads}))",
        ]

    def call(self, text: str) -> str:
        return f"Tx.{text}" if self.scope == "thread" else f"Tx.{self.scope}.{text}"

    def spelled(self, digit: Digit) -> list[tuple[int, str]]:
        """Its extents and strides, as a layout has them."""
        extent, stride, axis = digit
        if axis == MEMORY:
            return [(extent, str(stride))]
        lanes = max(1, min(extent, _WARP // stride))
        if not self.is_split or self.scope == "warp" or self.threads.bit_count() > 1:
            one = {"warp": "laneid", "wg": "tid_in_wg", "cta": "tx"}[self.scope]
            return [(extent, f"{stride} @ {one}")]
        warp = "wid_in_wg" if self.scope == "wg" else "warpid"
        both = [
            (extent // lanes, f"{stride * lanes // _WARP} @ {warp}"),
            (lanes, f"{stride} @ laneid"),
        ]
        return [each for each in both if each[0] > 1]


def packed(
    extents: Sequence[int], order: Sequence[int], step: int = 1, pad: int = 0
) -> list[Digit]:
    """`order` lists the digits, slowest in memory first. `pad` follows each run of the fastest."""
    strides = {}
    for place in reversed(order):
        strides[place] = step
        if extents[place] > 1:
            step, pad = step * extents[place] + pad, 0
    return [Digit(extent, strides[place]) for place, extent in enumerate(extents)]


class Tile(NamedTuple):
    """It is staged from the kernel's argument `xN`, which has a first axis for the groups."""

    # `global`, `shared`, `local`, or `pool` for dynamic shared memory that TVM hands out.
    storage: str
    shape: tuple[int, ...]
    dtype: str
    digits: Sequence[Digit] = ()
    replicas: Sequence[Digit] = ()
    offset: int = 0
    # The bits of an index that a swizzle leaves alone, and how many it changes.
    swizzle: tuple[int, int] | None = None
    pooled_at: int | None = None
    # In bytes.
    alignment: int = 64
    number: int = 0

    @property
    def name(self) -> str:
        return f"{'x' if self.storage == 'global' else 't'}{self.number}"

    def region(self, group: Group, window: Window, shift: str = "") -> str:
        axes = [f"{shift}{each.start}:{shift}{each.stop}" for each in window]
        return f"{self.name}[{', '.join(['g'] * self._has_groups(group) + axes)}]"

    def _has_groups(self, group: Group) -> bool:
        return self.storage == "global" or (self.storage != "local" and group.teams > 1)

    def declaration(self, group: Group) -> list[str]:
        if self.storage == "global":
            return []
        shape, digits = self.shape, [each for each in self.digits if each.extent > 1]
        span = 1 + sum((each.extent - 1) * each.stride for each in digits if each.axis == MEMORY)
        if self.swizzle:
            span = -(-span // (period := 1 << sum(self.swizzle) + 3)) * period
        if self._has_groups(group):
            shape, digits = (group.teams, *shape), [Digit(group.teams, span), *digits]
        parts = [f"S[{_pairs(group, digits or [Digit(1, 1)])}]"]
        parts += [f"R[{_pairs(group, self.replicas)}]"] if self.replicas else []
        layout = f"TileLayout({' + '.join([*parts, *[str(self.offset)] * bool(self.offset)])})"
        if self.swizzle:
            layout = f"ComposeLayout({self.swizzle[0]}, {self.swizzle[1]}, 3, {layout})"
        n, kind = self.number, f"{self.dtype!r}, scope={self.storage!r}"
        if self.storage == "pool":
            return [f"t{n} = pool.alloc({shape}, {self.dtype!r}, align=128, layout={layout})"]
        if self.pooled_at is None:
            registers = [f"r{n} = t{n}.local()"] * (self.storage == "local")
            kind += f", align={self.alignment}, layout={layout}"
            return [f"t{n} = T.alloc_buffer({shape}, {kind})", *registers]
        size = self.pooled_at + self.offset + span * (group.teams if self._has_groups(group) else 1)
        view = f"data=r{n}.data, elem_offset={self.pooled_at}, layout={layout}"
        return [
            f"r{n} = T.alloc_buffer(({size},), {kind})",
            f"t{n} = T.decl_buffer({shape}, {kind}, {view})",
        ]

    def moved(self, group: Group, *, is_store: bool = False) -> list[str]:
        """From its argument or, with `is_store`, back to it."""
        if self.storage == "global":
            return []
        count, condition, own, index = (
            self._in_registers() if self.storage == "local" else self._in_shared(group)
        )
        sides = [own, f"x{self.number}[g, {unravelled(index, self.shape)}]"]
        is_guarded = is_store or self.storage != "local"
        return [
            f"for k in range({count}):",
            f"    if {condition if is_guarded else True}:",
            f"        {' = '.join(sides[::-1] if is_store else sides)}",
        ]

    def _in_shared(self, group: Group) -> tuple[int, str, str, str]:
        size, index = math.prod(self.shape), f"(k * {group.threads} + me)"
        first = "g, " * self._has_groups(group)
        own = f"t{self.number}[{first}{unravelled(index, self.shape)}]"
        return -(-size // group.threads), f"{index} < {size}", own, index

    def _in_registers(self) -> tuple[int, str, str, str]:
        """Of the threads that hold one element, the last stores it."""
        index, address, weight, count = ["0"], [str(self.offset + (self.pooled_at or 0))], 1, 1
        for extent, stride, axis in reversed([each for each in self.digits if each.extent > 1]):
            digit = (
                f"(k // {count} % {extent})" if axis == MEMORY else f"(me // {stride} % {extent})"
            )
            index.append(f"{digit} * {weight}")
            weight *= extent
            if axis == MEMORY:
                address.append(f"{digit} * {stride}")
                count *= extent
        last = [f"me // {stride} % {extent} == {extent - 1}" for extent, stride, _ in self.replicas]
        own = f"r{self.number}[{' + '.join(address)}]"
        return count, " and ".join(last) or "True", own, f"({' + '.join(index)})"


def _pairs(group: Group, digits: Sequence[Digit]) -> str:
    extents, strides = zip(*(pair for each in digits for pair in group.spelled(each)), strict=True)
    return f"{extents} : ({', '.join(strides)},)"


def unravelled(index: str, shape: Sequence[int]) -> str:
    weights = np.cumprod([1, *shape[:0:-1]])[::-1]
    return ", ".join(f"{index} // {w} % {n}" for w, n in zip(weights, shape, strict=True))
