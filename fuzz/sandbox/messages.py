"""What passes between a sandbox and its owner."""

from dataclasses import dataclass
from typing import Any

from oracles.outcome import Device, Setup, Stage


@dataclass(frozen=True)
class Start:
    device: Device
    workdir: str
    # A folder that holds the TVM to load in place of the pinned one.
    overlay: str | None
    # Under compute-sanitizer.
    instrumented: bool = False


@dataclass(frozen=True)
class Request:
    """Call this method of `Bench`, in a worker that has the setup's fixes and patches."""

    method: str
    arguments: tuple[Any, ...]
    setup: Setup
    time_limit: float
    # In a worker that has run nothing yet.
    fresh: bool = False


@dataclass(frozen=True)
class Reply:
    result: Any = None
    # Raised by the method itself: BadInput or BrokenEnvironment.
    error: Exception | None = None
    # Set where the worker gave no result: a signal's name, an exit status, or "timeout".
    death: str = ""
    stage: Stage = "reference"
    rules: tuple[str, ...] = ()
    log: str = ""
    was_fresh: bool = False
    # Of the whole sandbox, since it started.
    cpu_s: float = 0
