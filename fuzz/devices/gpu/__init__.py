"""A real card: TVM's own CUDA runtime on the real driver, watched by shim.c."""

import ctypes
import functools
import os
from pathlib import Path
from typing import ClassVar

from fuzz import native
from fuzz.devices import toolkit
from fuzz.devices.gpu import cards
from generators.dtypes import ArrayModule
from oracles.simulator.faults import Fault, Kind
from oracles.simulator.memory import HEAP_START

_SOURCE = Path(__file__).with_name("shim.c")
# Compiling takes most of a case's time, so one sandbox leaves a card idle. Each holds a few
# contexts of some hundred MB, which is what limits them.
BYTES_PER_SANDBOX = 3 << 29

# Numbers from CUDA's headers, where the driver's and the runtime's agree.
_OUT_OF_MEMORY = 2
# What the case is to blame for. Any other error, such as ECC's, is the machine's.
_FAULTS: dict[int, tuple[Kind, str]] = {
    1: ("launch", "the driver refuses the launch"),
    701: ("launch", "too many resources requested"),
    702: ("launch", "launch timed out"),
    700: ("memory", "illegal address"),
    714: ("memory", "stack overflow"),
    716: ("memory", "misaligned address"),
    717: ("memory", "invalid address space"),
    710: ("launch", "device-side assert"),
    715: ("launch", "illegal instruction"),
    718: ("launch", "invalid program counter"),
    719: ("launch", "unspecified launch failure"),
}


class _State(ctypes.Structure):
    _fields_ = (
        ("launches", ctypes.c_int),
        ("status", ctypes.c_int),
        ("call", ctypes.c_char_p),
        ("refused_bytes", ctypes.c_size_t),
    )


class GpuDevice:
    """The first visible card. CUDA stays uninitialised until `begin`, so forks can use it."""

    # It runs in microseconds what takes the simulator seconds.
    scale: ClassVar[int] = 16
    checks: ClassVar[tuple[str, ...]] = ("the driver's errors",)
    runs_ptx: ClassVar[bool] = False
    # A real driver reserves memory by the terabyte.
    memory_limit: ClassVar[int | None] = None

    def __init__(self, workdir: Path, *, instrumented: bool = False) -> None:
        """Under a tool that has `instrumented` the process, poison and cupy would mislead it."""
        found = cards.survey()
        if not found.cards:
            raise RuntimeError(found.problem or found.absence)
        self.name, self.card_arch = str(found.cards[0]), found.cards[0].arch
        self._instrumented = instrumented
        # First, so that its symbols come before those of the real libraries.
        self._shim = ctypes.CDLL(str(native.library(_SOURCE, workdir, "-ldl")), ctypes.RTLD_GLOBAL)
        self._state = _State.in_dll(self._shim, "shim_state")
        handles = (ctypes.c_void_p(library._handle) for library in self._load_cuda(workdir))
        self._shim.shim_attach(*handles, not instrumented)

    @staticmethod
    def sandbox_variables() -> list[dict[str, str]]:
        """The cards take turns for as long as they have room. Each has a first turn."""
        found, visible = cards.survey(memory=True).cards, os.environ.get(cards.VISIBLE)
        rooms = [max(1, card.free_bytes // BYTES_PER_SANDBOX) for card in found]
        # The driver numbers the user's cards in their order, and stops at the first that it lacks.
        names = [*map(str, range(len(found)))] if visible is None else visible.split(",")
        return [
            {cards.VISIBLE: name.strip()}
            for turn in range(max(rooms, default=0))
            for name, room in zip(names, rooms, strict=False)
            if turn < room
        ] or [{}]

    @staticmethod
    def default_jobs(cores: int) -> int:
        return max(len(cards.survey().cards), min(cores, len(GpuDevice.sandbox_variables())))

    def _load_cuda(self, workdir: Path) -> tuple[ctypes.CDLL, ctypes.CDLL]:
        toolkit.prepare(workdir)
        return ctypes.CDLL("libcudart.so.13"), ctypes.CDLL("libcuda.so.1")

    def begin(self, arch: str) -> None:
        self._state.launches = 0
        # This makes the context, for which a shared card may have no room.
        self._shim.cudaSetDevice(0)
        if error := self.error:
            raise error
        if cupy := vars(self).get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()

    @property
    def launches(self) -> int:
        return int(self._state.launches)

    @property
    def error(self) -> Exception | None:
        self._shim.shim_synchronize()
        if not (status := self._state.status):
            return None
        detail = f"{self._state.call.decode()} gave CUDA error {status}"
        if (size := self._state.refused_bytes) >= HEAP_START:
            # The simulator's rule. Anything less may only have met a small or a busy card.
            return Fault("memory", "impossible allocation", detail=f"{size} bytes")
        if status == _OUT_OF_MEMORY:
            return MemoryError(detail)
        if status in _FAULTS:
            return Fault(*_FAULTS[status], detail=detail)
        return RuntimeError(f"{self.name} failed: {detail}")

    @property
    def is_spent(self) -> bool:
        """Most errors are sticky, and the others leave memory that only an exit frees."""
        return self.error is not None

    @functools.cached_property
    def cupy(self) -> ArrayModule | None:
        """Tried once, since a reference that fails later is only counted."""
        if self._instrumented:
            return None
        import cupy

        try:
            (cupy.ones((2, 2)) @ cupy.ones((2, 2))).sum().get()
        except Exception as error:
            words = f"{error!r} {error}"
            if any(sign in words for sign in ("Memory", "OUT_OF_MEMORY", "ALLOC_FAILED")):
                raise MemoryError from error
            raise RuntimeError(f"cupy does not work on {self.name}: {error}") from error
        return cupy
