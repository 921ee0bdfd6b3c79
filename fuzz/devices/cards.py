"""Which device a command runs on."""

from pathlib import Path

from triage.errors import BrokenEnvironment
from triage.outcome import Device


def choose_device(choice: str) -> Device:
    has_card = any(Path("/dev").glob("nvidia[0-9]*"))
    if choice == "gpu" and not has_card:
        raise BrokenEnvironment("--device gpu: there is no NVIDIA GPU here. Use --device sim.")
    return "gpu" if has_card and choice != "sim" else "sim"


def sandbox_variables(device: Device) -> list[dict[str, str]]:
    """The environment that binds a sandbox to each card."""
    return [{}]
