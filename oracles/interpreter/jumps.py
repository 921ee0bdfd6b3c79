"""The lanes that have left a loop's turn, a loop or a kernel, while the others go on."""

import contextlib
from collections.abc import Iterator
from typing import Literal

import numpy as np

from oracles.interpreter.lanes import Lanes

Left = Literal["turn", "loop", "kernel"]


class Jumps:
    def __init__(self) -> None:
        self._gone: dict[Left, np.ndarray] = {}

    def leave(self, what: Left, lanes: Lanes) -> None:
        self._gone[what] = np.append(self._gone.get(what, []), lanes.ids)

    def staying(self, lanes: Lanes) -> Lanes:
        if not self._gone:
            return lanes
        return lanes.where(~np.isin(lanes.ids, np.concatenate([*self._gone.values()])))

    @contextlib.contextmanager
    def scope(self, what: Left) -> Iterator[None]:
        """Those that leave it go on after it."""
        outer = self._gone.pop(what, None)
        yield
        self._gone.pop(what, None)
        if outer is not None:
            self._gone[what] = outer
