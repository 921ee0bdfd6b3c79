"""Records what a case asks of the simulated device."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

from oracles.simulator.faults import Dim3
from oracles.simulator.gpu import Function, Gpu
from oracles.simulator.tensor_maps import SIZE, TensorMap
from triage.reports.recording import Call, Pointer


class Recorder:
    """Each method hears the result and the arguments of its namesake in `Gpu`."""

    def __init__(self) -> None:
        self.calls: list[Call] = []
        # A script can repeat them: they need no cluster, and no tensor map with our addresses.
        self.are_plain = True
        self._buffers: list[range] = []

    def allocate(self, address: int, size: int) -> None:
        if size:
            self._buffers.append(range(address, address + size))
            self.calls.append(Call("allocate", (size,)))

    def write(self, _: None, address: int, data: bytes) -> None:
        if data:
            self.calls.append(Call("upload", (self._pointer(address),), data))

    def read(self, data: bytes, address: int, size: int) -> None:
        if size:
            self.calls.append(Call("download", (self._pointer(address),), data))

    def copy(self, _: None, to: int, source: int, size: int) -> None:
        if size:
            self.calls.append(Call("copy", (self._pointer(to), self._pointer(source), size)))

    def launch(
        self,
        _: None,
        function: Function,
        grid: Dim3,
        block: Dim3,
        shared: int,
        raw: Sequence[bytes],
        cluster: int = 1,
    ) -> None:
        maps = (TensorMap.decoded(each) for each in raw if len(each) == SIZE)
        self.are_plain &= cluster == 1 and not any(maps)
        # Simulated addresses lie far apart above 2**40, so a scalar is hardly ever one.
        arguments = [self._pointer(int.from_bytes(each, "little")) or each for each in raw]
        self.calls.append(Call("launch", (function.kernel.name, grid, block, shared, arguments)))

    def _pointer(self, address: int) -> Pointer | None:
        found = [
            (n, address - span.start) for n, span in enumerate(self._buffers) if address in span
        ]
        return found[-1] if found else None


@contextlib.contextmanager
def recording() -> Iterator[Recorder]:
    recorder = Recorder()

    def heard(name: str) -> Any:
        real = getattr(Gpu, name)

        def method(gpu: Gpu, *arguments: Any) -> Any:
            result = real(gpu, *arguments)
            getattr(recorder, name)(result, *arguments)
            return result

        return method

    names = "allocate", "write", "read", "copy", "launch"
    with mock.patch.multiple(Gpu, **{name: heard(name) for name in names}):
        yield recorder
