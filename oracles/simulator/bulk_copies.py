"""`cp.async.bulk` and TMA: copies that one thread starts, and that the asynchronous proxy makes.

The data moves at once. What it lands in is in flight until a thread has waited at the copy's
mbarrier, and what it is read from is held until its thread has waited for its group.
"""

import re
from typing import NamedTuple

import numpy as np

from oracles.simulator import clusters, proxy, tensor_maps
from oracles.simulator.access import Pointer, Site, defined_address
from oracles.simulator.barriers import mbarrier_at
from oracles.simulator.faults import Unmodelled
from oracles.simulator.lanes import Flight, Lanes, Step
from oracles.simulator.operands import Operands, elements
from oracles.simulator.ops import lookup
from oracles.simulator.ptx import Instruction
from oracles.simulator.tensor_maps import CHUNK, TensorMap
from oracles.simulator.values import S32, S64, TYPES, U8, UNSIGNED, Value, cast, concrete, put, take

_COPY = re.compile(
    r"cp\.(?P<reduces>reduce\.)?async\.bulk(?P<tensor>\.tensor\.[1-5]d)?"
    r"\.(?P<to>global|shared::c\w+)\.(?P<source>global|shared::cta)(?P<rest>.*)"
)
_BITWISE = ("and", "or", "xor")
_REDUCTIONS = ("add", "min", "max", *_BITWISE)
_QUALIFIERS = re.compile(
    r"\.(mbarrier::complete_tx::bytes|bulk_group|tile|multicast::cluster|L2::cache_hint"
    rf"|cta_group::1|{'|'.join(_REDUCTIONS)})"
)
_TMA_ALIGNMENT = 128
_KIND = "bulk"


class _Places(NamedTuple):
    """The addresses of one thread's elements. Those outside its tensor have no global one."""

    to: Value
    source: Value
    is_inside: Value
    kind: str


class _Copy:
    def __init__(self, at: Instruction, operands: Operands) -> None:
        match = _COPY.fullmatch(at.opcode)
        if not match or _QUALIFIERS.sub("", match["rest"]):
            raise Unmodelled(f"the instruction {at.opcode}")
        self.at, self.operands, self.is_tensor = at, operands, bool(match["tensor"])
        self.to_space, self.source_space = (match[end].split(":")[0] for end in ("to", "source"))
        self.reduction = next((word for word in at.opcode.split(".") if word in _REDUCTIONS), "")
        if self.reduction and self.to_space == "shared":
            raise Unmodelled(f"the instruction {at.opcode}")
        self.to, self.source, *rest = at.operands
        self.size = "" if self.is_tensor else rest.pop(0)
        self.mbarrier = rest.pop(0) if self.to_space == "shared" else ""
        self.mask = rest.pop(0) if "multicast" in at.opcode else ""

    def __call__(self, lanes: Lanes) -> None:
        for position in range(len(lanes.threads)):
            self._start(lanes.subset(np.array([position])))

    def _number(self, one: Lanes, operand: str) -> int:
        if operand[0] == "[":
            _, read, offset = self.operands.address(operand)
        else:
            read, offset = self.operands.reader(operand, S32), 0
        return int(defined_address(one, read(one), self.at)[0]) + offset

    def _require_aligned(self, one: Lanes, multiple: int, *numbers: int) -> None:
        if any(each % multiple for each in numbers):
            fault = one.fault("memory", "misaligned bulk copy", self.at, 0)
            fault.detail = f"an address or its size is not a multiple of {multiple} bytes"
            raise fault

    def _places(self, one: Lanes) -> _Places:
        if not self.is_tensor:
            to, source, size = (self._number(one, x) for x in (self.to, self.source, self.size))
            self._require_aligned(one, CHUNK, to, source, size)
            steps = np.arange(0, size, 4)
            return _Places(to + steps, source + steps, steps >= 0, "u32")
        loads = self.to_space == "shared"
        tile, tensor = (self.to, self.source) if loads else (self.source, self.to)
        pointer, _, corner = tensor.strip("[]").partition(",")
        shared, map_ = self._number(one, tile), self._tensor_map(one, f"[{pointer}]")
        start = [self._number(one, each) for each in elements(corner)]
        if len(start) != len(map_.box):
            raise one.fault("memory", "a tensor map of another rank", self.at, 0)
        self._require_aligned(one, _TMA_ALIGNMENT, shared)
        self._require_aligned(one, CHUNK, start[0] * map_.item)
        in_shared, in_global, is_inside = map_.places(start, shared)
        if loads and map_.fills_with_nan and not is_inside.all():
            raise Unmodelled("a tensor map that fills with NaN")
        ends = (in_shared, in_global) if loads else (in_global, in_shared)
        return _Places(*ends, is_inside, map_.kind)

    def _tensor_map(self, one: Lanes, operand: str) -> TensorMap:
        pointer = Pointer(self._number(one, operand) + np.arange(tensor_maps.SIZE))
        [data] = Site(self.at, None, U8).load(one.repeated(tensor_maps.SIZE), pointer)
        if not (found := TensorMap.decoded(concrete(data).tobytes())):
            raise one.fault("memory", "not a tensor map", self.at, 0)
        return found

    def _start(self, one: Lanes) -> None:
        to, source, is_inside, kind = self._places(one)
        dtype, inside = UNSIGNED[int(kind.lstrip("usbf")) // 8], np.flatnonzero(is_inside)
        one.batch.machine.spend(300, len(to))
        values: Value = np.zeros(len(to), dtype)
        if len(inside):
            site, each = Site(self.at, self.source_space, dtype), one.repeated(len(inside))
            [loaded] = site.load(each, pointer := Pointer(source[inside]))
            values = put(values, inside, loaded, len(to))
            if self.source_space == "shared":
                # Nothing that its thread can wait for tells when a copy to another block has read.
                proxy.read(each, site, pointer, held_by=_KIND * (self.to_space == "global"))
        if self.to_space == "shared" and len(to):
            self._land(one, to, values, dtype)
        elif len(inside):
            self._store(one.repeated(len(inside)), to[inside], take(values, inside), kind, dtype)

    def _store(self, each: Lanes, to: Value, values: Value, kind: str, dtype: Value) -> None:
        at, pointer = self.at, Pointer(to)
        if self.reduction:
            bitwise = self.reduction in _BITWISE
            name = f"{self.reduction}.{f'b{8 * dtype.itemsize}' if bitwise else kind}"
            if not (op := lookup(name)) or not self.is_tensor:
                raise Unmodelled(f"the instruction {at.opcode}")
            at = at._replace(opcode=f"red.{at.opcode}")
            [old] = Site(at, "global", dtype).load(each, pointer)
            values = cast(op.track(*(cast(x, TYPES[kind]) for x in (old, values))), dtype)
        Site(at, "global", dtype).store(each, pointer, [values])

    def _land(self, one: Lanes, to: Value, values: Value, dtype: Value) -> None:
        batch, each, site = one.batch, one.repeated(len(to)), Site(self.at, "shared", dtype)
        targets = [(to, self._number(one, self.mbarrier))]
        if self.mask:
            mask = self._number(one, self.mask) & 0xFFFF
            if mask >> batch.geometry.cluster:
                raise one.fault("memory", "a block that the cluster lacks", self.at, 0)
            own = [clusters.resolved(one, np.asarray(x, S64))[0] for x in targets[0]]
            ranks = (rank for rank in range(batch.geometry.cluster) if mask >> rank & 1)
            targets = [(*(clusters.in_block(x, rank) for x in own),) for rank in ranks]
        for addresses, signal in targets:
            site.store(each, pointer := Pointer(addresses), [values])
            region, words = site.distinct_words(each, pointer)
            [barrier] = mbarrier_at(one, self.at, np.atleast_1d(signal))
            region.fly(words, 1)
            batch.flights.append(Flight(barrier, barrier.phase, region, words))
            batch.history.ordering.release(one.numbers)
            batch.signals += 1
            barrier.expect(-len(to) * dtype.itemsize)


def decode_bulk_copy(at: Instruction, operands: Operands) -> tuple[Step, int]:
    if at.opcode == "cp.async.bulk.commit_group":
        return lambda lanes: proxy.commit(lanes, _KIND), 10
    if at.opcode.startswith("cp.async.bulk.wait_group"):
        return lambda lanes: proxy.wait(lanes, _KIND, int(at.operands[0], 0)), 10
    return _Copy(at, operands), 20
