"""What a sandbox needs of the simulator and of a GPU alike."""

from typing import Protocol

from generators.dtypes import ArrayModule


class CudaDevice(Protocol):
    """Construct one per process, before `import tvm`. It may then be forked."""

    @property
    def name(self) -> str: ...

    @property
    def card_arch(self) -> str:
        """The only architecture that it runs, or empty if it can be any."""

    @property
    def runs_ptx(self) -> bool:
        """Or else a cubin."""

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
