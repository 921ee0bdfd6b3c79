"""What a script gives us to check."""

import functools
import re
import traceback
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from tvm import relax, tirx

from fuzz.tvm.scripts.lineage import Past
from fuzz.tvm.scripts.signature import Signature
from generators.build import Build
from generators.handling import Handling
from oracles.outcome import Outcome
from oracles.verdicts import Stage
from triage.classify.authorship import BINDS_THREADS

# In TVMScript that binds threads, or leaves its work to a library.
ON_DEVICE = re.compile(rf"{BINDS_THREADS.pattern}|call_packed")
UNBOUND = "it binds no thread"


class Seen(NamedTuple):
    """One call, as it went."""

    # None if tvm-fuzz cannot hold its arguments.
    arrays: list[np.ndarray] | None
    got: list[np.ndarray] | Outcome
    # Among all the script's calls of the function, from 1.
    number: int = 0
    # The script's lines that led to it.
    place: tuple[int, ...] = ()
    # The number of the first call that left the same values, and how many elements that wrote.
    result: int = 0
    written: int = 0
    checks: tuple[str, ...] = ()
    # What it has raised in the script.
    error: Exception | None = None


@dataclass(eq=False)
class Subject:
    """One function of a module, with how it is built and each distinct call."""

    name: str
    mod: Any
    function: str
    past: Past
    build: Build
    handling: Handling
    # Why it cannot even be compiled.
    obstacle: str = ""
    # What its build gave, or how that failed.
    library: Any = None
    failure: Outcome | None = None
    error: Exception | None = None
    calls: list[Seen] = field(default_factory=list)
    call_count: int = 0

    @functools.cached_property
    def signature(self) -> Signature:
        """Raises `CannotFeed`."""
        return Signature(self.mod[self.function])

    @functools.cached_property
    def is_kernel(self) -> bool:
        return isinstance(self.mod[self.function], tirx.PrimFunc)

    @functools.cached_property
    def symbol(self) -> str:
        """Its name in the library, where a private function has none."""
        return str((self.mod[self.function].attrs or {}).get("global_symbol", ""))


class Witness(Protocol):
    """Stands by each build and each call, with the device and the compiler in view."""

    def announce(self, subject: Subject, arrays: list[np.ndarray] | None = None) -> None:
        """Notes what is about to happen, in case the process dies of it."""

    def begin(self, subject: Subject) -> None: ...
    def failure(
        self, subject: Subject, error: Exception | None, stage: Stage
    ) -> Outcome | None: ...
    def checks(self) -> tuple[str, ...]:
        """Those that the device has made since it began."""


def entries(mod: Any) -> list[str]:
    """The functions that are there to be called."""
    functions = {var.name_hint: each for var, each in mod.functions_items()}
    graphs = {name: each for name, each in functions.items() if isinstance(each, relax.Function)}
    chosen = graphs or {n: f for n, f in functions.items() if isinstance(f, tirx.PrimFunc)}
    public = [name for name, each in chosen.items() if "global_symbol" in (each.attrs or {})]
    return sorted(public or chosen)


def own_target(mod: Any, function: str) -> Any:
    """That of a PrimFunc, which no build changes. None for a host's that launches kernels."""
    own = (mod[function].attrs or {}).get("target")
    if own is None or not isinstance(mod[function], tirx.PrimFunc):
        return None
    text = mod[function].script()
    called = (each for var, each in mod.functions_items() if var.name_hint in text)
    launches = any(BINDS_THREADS.search(each.script()) for each in (mod[function], *called))
    return None if launches and own.kind.name == "llvm" else own


def script_lines() -> tuple[int, ...]:
    """Where the script is now, innermost first."""
    frames = traceback.walk_stack(None)
    return tuple(line for frame, line in frames if frame.f_code.co_filename == "<script>")
