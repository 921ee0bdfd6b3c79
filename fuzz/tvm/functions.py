"""The C++ functions of TVM's compiler, which a stripped library still lists for unwinding."""

import ctypes
import mmap
import os
import re
import struct
from pathlib import Path

import numpy as np

from fuzz import native
from triage.errors import BrokenEnvironment

_LIBRARY = "libtvm_compiler.so"
# From the ELF specification: a program header, and the type of the one with the unwinding table.
_HEADER = np.dtype(
    [("type", "<u4"), ("flags", "<u4"), ("offset", "<u8"), ("address", "<u8"), ("rest", "V32")]
)
_UNWINDING = 0x6474E550
# The opcode of x86's `lea`, which a byte and then an offset from the next instruction follow.
_LOAD_ADDRESS = 0x8D
_SOURCE_FILE = rb"/project/(src/[\w/.]+\.cc)\0"
# Several times what any release has.
_MOST_FUNCTIONS = 2**17


def loaded_library() -> tuple[Path, int]:
    """Its file, and the address of the file's start, as its code is mapped."""
    maps = Path("/proc/self/maps").read_text()
    if not (found := re.search(rf"^(\w+)-\w+ r.xp (\w+) .*? (/.*/{_LIBRARY})$", maps, re.M)):
        raise BrokenEnvironment(f"--reach needs a TVM that has {_LIBRARY}.")
    return Path(found[3]), int(found[1], 16) - int(found[2], 16)


def _every_start(file: bytes) -> np.ndarray:
    first, count = struct.unpack_from("<Q16xH", file, 32)
    headers = np.frombuffer(file, _HEADER, count, first)
    [table] = headers[headers["type"] == _UNWINDING]
    [size] = struct.unpack_from("<I", file, table["offset"] + 8)
    pairs = np.frombuffer(file, "<i4", 2 * size, table["offset"] + 12)
    return np.asarray(pairs[::2].astype(np.int64) + int(table["address"]))


def own_functions(library: Path) -> tuple[np.ndarray, list[str]]:
    """Where each of TVM's own starts, and its source file.

    A failed check names its file, so a function with a check loads that name's address. Any other
    function is given the file of the last such one before it.
    """
    file = library.read_bytes()
    starts, code = _every_start(file), np.frombuffer(file, np.uint8)
    names = {each.start(): each[1].decode() for each in re.finditer(_SOURCE_FILE, file)}
    loads = np.flatnonzero(code[starts[0] : starts[-1]] == _LOAD_ADDRESS) + starts[0]
    targets = loads + 6 + code[loads[:, None] + np.arange(2, 6)].view("<i4")[:, 0]
    is_naming = np.isin(targets, list(names))
    naming, targets = np.searchsorted(starts, loads[is_naming], "right") - 1, targets[is_naming]
    # The linker lays out TVM's error paths, LLVM's, TVM's functions and then LLVM's.
    own = np.arange(naming[np.diff(naming).argmax() + 1], naming[-1] + 1)
    return starts[own], [names[each] for each in targets[naming.searchsorted(own, "right") - 1]]


class Traps:
    """Made before a fork. Its workers share what has been hit, and each arms only the rest."""

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        marks = np.frombuffer(mmap.mmap(-1, 2 * _MOST_FUNCTIONS), np.uint8)
        self._hit, self._reported = marks.reshape(2, -1)
        self._starts = np.frombuffer(mmap.mmap(-1, 8 * _MOST_FUNCTIONS), np.int64)
        self._addresses: np.ndarray | None = None

    def arm(self) -> None:
        if self._addresses is None:
            library, base = loaded_library()
            if not self._starts.any():
                starts, _ = own_functions(library)
                self._starts[: len(starts)] = starts
            self._addresses = self._starts[self._starts > 0] + base
            built = native.library(Path(__file__).with_name("traps.c"), self._workdir)
            arm = ctypes.CDLL(str(built), use_errno=True).arm
            if arm(self._addresses.ctypes, ctypes.c_size_t(len(self._addresses)), self._hit.ctypes):
                why = os.strerror(ctypes.get_errno())
                raise BrokenEnvironment(f"--reach cannot write to TVM's code here: {why}.")

    def newly_hit(self) -> list[int]:
        """Their positions among `own_functions`."""
        new = np.flatnonzero(self._hit > self._reported)
        self._reported[new] = 1
        return list(map(int, new))
