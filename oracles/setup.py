"""What a case is tried on: a TVM, what is done to it, and a device."""

from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from generators.frozen import Frozen, short_hash

T = TypeVar("T")
Unstored = Annotated[T, Field(exclude=True)]

DeviceName = Literal["sim", "gpu"]
# The device that every machine has, and that names a fault most exactly.
SIMULATOR: DeviceName = "sim"
DEVICE_LABELS: dict[DeviceName, str] = {"sim": "simulator", "gpu": "GPU"}
DEVICE_WORDS: dict[DeviceName, str] = {"sim": "the tvm-fuzz PTX simulator", "gpu": "a real GPU"}


def is_folder(tvm: str | None) -> bool:
    return Path(tvm or "").is_absolute()


class Patch(Frozen):
    """Python that runs after `import tvm`. The text travels, so that workers need no file."""

    name: str
    source: str

    def __str__(self) -> str:
        return f"{self.name}@{short_hash(self.source)}"


class Setup(Frozen):
    # A release number or a folder; None is the pinned wheel.
    tvm: str | None = None
    fixes: bool = True
    patches: tuple[Patch, ...] = ()
    device: DeviceName = SIMULATOR
    # The rest are blame's experiments. Format 1 stored them, always at these defaults.
    llvm: Unstored[bool] = False
    without_fixes: Unstored[tuple[str, ...]] = ()
    without_passes: Unstored[tuple[str, ...]] = ()
    without_rules: Unstored[tuple[str, ...]] = ()
    # Record the passes that run and the CUDA line of a fault, at some cost in time.
    trace: Unstored[bool] = False
    # Call a case a hang at the first time limit, without trying it again alone.
    impatient: Unstored[bool] = False

    @property
    def is_own_build(self) -> bool:
        """Our fixes are not made for it, and its folder means nothing on another machine."""
        return is_folder(self.tvm)

    @property
    def is_simulated(self) -> bool:
        return self.device == SIMULATOR

    @property
    def simulated(self) -> "Setup":
        return self.but(device=SIMULATOR)

    @property
    def stock(self) -> "Setup":
        return self.but(fixes=False, patches=())


class Environment(Frozen):
    """What a sandbox really loaded."""

    version: str
    commit: str
    path: str
    # The release number, with the commit for a build that is not a release.
    label: str
    nvrtc: str
    device: str
    card_arch: str = ""
    fixes: tuple[str, ...]

    def __str__(self) -> str:
        fixes = f"fixes: {', '.join(self.fixes)}" if self.fixes else "no fixes"
        return f"TVM {self.version} ({self.commit}, {self.path}); {self.device}; {fixes}"
