"""Who is executing: the threads of a launch, and those of them that a statement runs in."""

import math
from typing import Any

import numpy as np

from oracles.interpreter.ir import Node
from oracles.interpreter.values import Val
from oracles.simulator.faults import Unmodelled

WARP = 32
# More would take gigabytes.
MAX_LANES = 2**22
_BLOCK = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
_THREAD = ("threadIdx.x", "threadIdx.y", "threadIdx.z")


class Launch:
    """Every thread of every block, in lockstep. A virtual thread is a lane of its own."""

    def __init__(self, extents: dict[str, int]) -> None:
        if (count := math.prod(extents.values())) > MAX_LANES:
            raise Unmodelled(f"a launch of {count} threads")
        self.count, self.extents = count, extents
        self.virtual = tuple(tag for tag in extents if tag not in _BLOCK + _THREAD)
        self.ids = np.arange(count)
        # The last changes fastest.
        tags = [tag for tag in (*_THREAD, *_BLOCK, *self.virtual) if tag in extents][::-1]
        places = np.indices([extents[tag] for tag in tags]).reshape(len(tags), count)
        self.coordinates = dict(zip(tags, places, strict=True))
        self._numbered: dict[tuple[str, ...], np.ndarray] = {}
        self.block, self.thread = self.numbered(_BLOCK), self.numbered(_THREAD)
        # How many barriers each block has passed.
        self.epoch = np.zeros(self.block.max(initial=0) + 1, np.int64)

    def numbered(self, tags: tuple[str, ...]) -> np.ndarray:
        """For each lane, a number that tells apart those which differ in these coordinates."""
        if tags not in self._numbered:
            number = np.zeros(self.count, np.int64)
            for tag in (tag for tag in reversed(tags) if tag in self.extents):
                number = number * self.extents[tag] + self.coordinates[tag]
            self._numbered[tags] = number
        return self._numbered[tags]

    def copies(self, scope: str, virtual: tuple[str, ...]) -> np.ndarray:
        """For each lane, which copy of an allocation it sees."""
        is_shared = scope.startswith("shared") or scope == "warp"
        return self.block if is_shared else self.numbered(_THREAD + _BLOCK + virtual)


class Lanes:
    """The lanes that execute a statement, and their variables."""

    def __init__(self, parent: "Lanes | None" = None, rows: np.ndarray | None = None) -> None:
        """`rows` says which of the parent's lanes each of these is. None is all of them."""
        self.parent, self.rows = parent, rows
        self.variables: dict[Node, Any] = {}
        self.launch: Launch | None = None if parent is None else parent.launch
        # The variable and the thread axis of each binding that encloses the statement.
        self.bound: dict[Node, str] = {} if parent is None else parent.bound
        # Each lane's number in the launch.
        ids = np.zeros(1, np.int64) if parent is None else parent.ids
        self.ids: np.ndarray = ids if rows is None else ids[rows]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, variable: Node) -> Any:
        if variable not in self.variables:
            if self.parent is None:
                raise Unmodelled(f"the variable {variable.name}, which nothing defines")
            value = self.parent[variable]
            is_cut = self.rows is not None and hasattr(value, "take")
            self.variables[variable] = value.take(self.rows) if is_cut else value
        return self.variables[variable]

    def __contains__(self, variable: Node) -> bool:
        return variable in self.variables or (self.parent is not None and variable in self.parent)

    def where(self, condition: np.ndarray) -> "Lanes":
        if condition.all():
            return Lanes(self)
        return Lanes(self, np.flatnonzero(self.each(condition)))

    def launched(self, launch: Launch) -> "Lanes":
        lanes = Lanes(self, np.zeros(launch.count, np.int64))
        lanes.launch, lanes.ids = launch, launch.ids
        return lanes

    def times(self, count: int) -> tuple["Lanes", Val]:
        """Each lane `count` times over, and which of those each is."""
        rows, turn = np.divmod(np.arange(len(self) * count), count)
        return Lanes(self, rows), Val(turn[:, None])

    def each(self, array: np.ndarray) -> np.ndarray:
        """A scalar's value in every lane."""
        flat = array.reshape(-1)
        return flat if len(flat) == len(self) else np.broadcast_to(flat, len(self))
