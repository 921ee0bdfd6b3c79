"""CUDA graphs: work that is recorded once, with its arguments, and then done at each launch."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from oracles.simulator.faults import Fault


@dataclass
class _Graph:
    work: list[Callable[[], None]] = field(default_factory=list)
    # TVM's own pool keeps a workspace after it is given back, so the graph may go on using it.
    workspaces: list[int] = field(default_factory=list)


class Graphs:
    """A graph and its executable form are the same handle."""

    def __init__(self, free: Callable[[int], None]) -> None:
        self._free, self._handles = free, itertools.count(1)
        self._graphs: dict[int, _Graph] = {}
        self.capture: _Graph | None = None

    def do(self, work: Callable[[], None]) -> None:
        self.capture.work.append(work) if self.capture else work()

    def refuse(self, what: str) -> None:
        if self.capture:
            raise Fault("launch", f"{what} during the capture of a graph")

    def begin(self) -> None:
        self.refuse("a second capture")
        self.capture = _Graph()

    def end(self) -> int:
        handle = next(self._handles)
        self._graphs[handle], self.capture = self.capture or _Graph(), None
        return handle

    def launch(self, handle: int) -> None:
        if handle not in self._graphs:
            raise Fault("launch", "launch of a graph that does not exist")
        for work in self._graphs[handle].work:
            self.do(work)

    def destroy(self, handle: int) -> None:
        for address in self._graphs.pop(handle, _Graph()).workspaces:
            self._free(address)
