"""Keeps forks safe: it names whatever starts CUDA before one, and ends one with its parent."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType
from unittest import mock

from triage.errors import BrokenEnvironment

# From cuda.h.
_NOT_INITIALISED = 3
# From prctl.h.
_PR_SET_PDEATHSIG = 1


def cuda_has_started() -> bool:
    """The driver refuses to count its cards until it has started, and asking does not start it."""
    try:
        count_cards = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).cuDeviceGetCount
    except (OSError, AttributeError):  # No driver is loaded, or only the simulator's.
        return False
    return bool(count_cards(ctypes.byref(ctypes.c_int())) != _NOT_INITIALISED)


def require_forkable(suspect: str) -> None:
    """A worker would only get "CUDA error 3"."""
    if cuda_has_started():
        raise BrokenEnvironment(
            f"{suspect} started CUDA before the sandbox forked, and a fork cannot use its parent's "
            "CUDA. Keep that from starting it, or run tvm-fuzz in an environment without it."
        )


@contextlib.contextmanager
def watching(activity: str) -> Iterator[None]:
    """Blames the innermost module whose import starts CUDA, or else the `activity`."""
    load, importing, causes = SourceFileLoader.exec_module, list[str](), list[str]()

    def watched(loader: SourceFileLoader, module: ModuleType) -> None:
        had_started = cuda_has_started()
        importing.append(module.__name__)
        try:
            load(loader, module)
        finally:
            # Not raised here, since optional imports swallow errors.
            if not had_started and cuda_has_started():
                causes.append(f"importing {' -> '.join(importing)}")
            importing.pop()

    with mock.patch.object(SourceFileLoader, "exec_module", watched):
        yield
    require_forkable(next(iter(causes), activity))


def end_with_parent(signal: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal)
