"""What a case runs on. A device is chosen here, and known elsewhere only as a `Device`."""

import os
from collections.abc import Sequence

from fuzz.devices.device import Device
from fuzz.devices.gpu import GpuDevice, cards
from fuzz.devices.sim import SimDevice
from generators.build import ARCHITECTURES, Build
from oracles.outcome import DeviceName
from triage.errors import BadInput, BrokenEnvironment

DEVICES: dict[DeviceName, type[Device]] = {"sim": SimDevice, "gpu": GpuDevice}
# No case is drawn for Blackwell, but many of TVM's own tests run on nothing older.
_SIMULATED = (*ARCHITECTURES, "sm_100")


def choose_device(choice: str) -> DeviceName:
    """`auto` is the GPU if there is one. A card that cannot be used is never passed over."""
    if choice == "sim":
        return "sim"
    found = cards.survey()
    if found.cards or found.problem:
        if obstacle := cards.obstacle(found):
            raise BrokenEnvironment(f"{obstacle}, or use --device sim.")
        return "gpu"
    if choice == "gpu":
        visible = os.environ.get(cards.VISIBLE)
        hidden = "" if visible is None else f' ({cards.VISIBLE} is "{visible}")'
        raise BrokenEnvironment(f"--device gpu: {found.absence}{hidden}. Use --device sim.")
    return "sim"


def require_arch(arch: str, card_arch: str) -> None:
    """That a device can run what --arch asks for. `card_arch` is empty for the simulator."""
    if not arch or arch in (possible := _with_variants([card_arch] if card_arch else _SIMULATED)):
        return
    if card_arch:
        raise BadInput(f"--arch {arch}: the card is {card_arch}. Use --device sim.")
    raise BadInput(f"--arch {arch}: the simulator can be {', '.join(possible)}.")


def _with_variants(names: Sequence[str]) -> list[str]:
    """From Hopper on, the suffix `a` adds the instructions that later cards need not have."""
    return [*names, *(f"{name}a" for name in names if Build(arch=name).capability >= 90)]
