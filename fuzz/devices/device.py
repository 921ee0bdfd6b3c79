"""What a campaign and a sandbox need of the simulator and of a GPU alike."""

from pathlib import Path
from typing import ClassVar, Protocol

from generators.dtypes import ArrayModule


class Device(Protocol):
    # Multiplies the bound on a drawn case's work.
    scale: ClassVar[int]
    # The faults that it can see.
    checks: ClassVar[tuple[str, ...]]
    # Or else a cubin.
    runs_ptx: ClassVar[bool]
    # In bytes, for a process that uses it.
    memory_limit: ClassVar[int | None]

    name: str
    # The only architecture that it runs, with its variants, or empty if it can be any.
    card_arch: str

    def __init__(self, workdir: Path, *, instrumented: bool = False) -> None:
        """Construct one per process, before `import tvm`. It may then be forked."""

    @staticmethod
    def sandbox_variables() -> list[dict[str, str]]:
        """Environments that each bind a sandbox to one such device. Sandboxes take them in turn."""

    @staticmethod
    def default_jobs(cores: int) -> int: ...

    @property
    def cupy(self) -> ArrayModule | None:
        """Where it can evaluate a reference."""

    def begin(self, arch: str) -> None:
        """Starts a case."""

    @property
    def launches(self) -> int:
        """In this case."""

    @property
    def error(self) -> Exception | None:
        """The first of this case: a `Fault` where the case is to blame."""

    @property
    def is_spent(self) -> bool:
        """Whether this process can run no more cases on it."""
