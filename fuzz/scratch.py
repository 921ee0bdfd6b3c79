"""Temporary folders that do not outlast their process for long, even if it is killed."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

_PREFIX = "tvm-fuzz-scratch-"


class Scratch(AbstractContextManager[Path]):
    """It is locked while in use, which keeps systemd-tmpfiles out too."""

    def __init__(self, root: Path | None = None) -> None:
        root = root or Path(tempfile.gettempdir())
        root.mkdir(parents=True, exist_ok=True)
        sweep(root)
        while True:
            self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=root))
            # Another process may sweep it before it is locked.
            with contextlib.suppress(BlockingIOError, FileNotFoundError):
                self._lock: int | None = _locked(self.path)
                if self.path.exists():
                    return

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *error: object) -> None:
        self.remove()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def sweep(root: Path) -> None:
    for abandoned in root.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            lock = _locked(abandoned)
            shutil.rmtree(abandoned, ignore_errors=True)
            os.close(lock)


def _locked(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # A file system with no locks cannot be swept, but it can be used.
        if isinstance(error, BlockingIOError) or any(folder.iterdir()):
            os.close(descriptor)
            raise
    return descriptor
