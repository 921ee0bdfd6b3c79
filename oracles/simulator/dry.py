"""A device that runs no kernel and keeps no data, to check launch limits at any size."""

import contextlib
from collections.abc import Iterator, Sequence

from oracles.simulator.faults import Dim3, Fault, Unmodelled
from oracles.simulator.gpu import Function, Gpu, check_limits
from oracles.simulator.memory import slot_of

# A program that holds more at once fits on few cards, so nobody meets its limits.
MOST_BYTES = 80 << 30


class DryGpu(Gpu):
    """It goes on after a launch that is beyond a limit, as the program may yet refuse its sizes."""

    def __init__(self, real: Gpu) -> None:
        super().__init__()
        self.machine, self.architecture = real.machine, real.architecture
        self.fault: Fault | None = None
        self.is_absurd = False
        self._sizes: dict[int, int] = {}
        # By address, what the host has put there and no kernel has been given since.
        self._uploaded: dict[int, bytes] = {}

    def allocate(self, size: int) -> int:
        self.is_absurd |= size + sum(self._sizes.values()) > MOST_BYTES
        address = super().allocate(min(size, 1))
        self._sizes[address] = size
        return address

    def free(self, address: int) -> None:
        self._sizes.pop(address, None)
        self._forget(address)
        super().free(address)

    def write(self, address: int, data: bytes) -> None:
        self._forget(address)
        self._uploaded[address] = data

    def read(self, address: int, size: int) -> bytes:
        if len(data := self._uploaded.get(address, b"")) < size:
            raise Unmodelled("a shape or a branch that depends on what a kernel computes")
        return data[:size]

    def copy(self, to: int, source: int, size: int) -> None:
        self.write(to, self._uploaded.get(source, b"")[:size])

    def allow_dynamic_shared(self, function: Function, size: int) -> None:
        with self._noting():
            super().allow_dynamic_shared(function, size)

    def launch(
        self,
        function: Function,
        grid: Dim3,
        block: Dim3,
        shared: int,
        arguments: Sequence[bytes],
        cluster: int = 1,
    ) -> None:
        for argument in arguments:
            self._forget(int.from_bytes(argument[:8], "little"))
        with self._noting():
            check_limits(function, grid, block, shared, cluster)

    def _forget(self, address: int) -> None:
        slot = slot_of(address)
        self._uploaded = {at: data for at, data in self._uploaded.items() if slot_of(at) != slot}

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            self.fault = self.fault or fault
