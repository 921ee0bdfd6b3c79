"""Which device a command runs on, and which card each sandbox gets."""

import functools
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from generators.frozen import Frozen
from oracles.outcome import Device
from triage.errors import BrokenEnvironment

# TVM's wheel is built with CUDA 13, which compiles for nothing before Turing.
OLDEST_CUDA, OLDEST_DRIVER, OLDEST_ARCH = 13_000, 580, (7, 5)
# Compiling takes most of a case's time, so one sandbox leaves a card idle. Each holds a few
# contexts of some hundred MB, which is what limits them.
SANDBOXES_PER_CARD = 8

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# Waking several cards takes tens of seconds; a wedged driver never answers.
_PROBE_LIMIT = 120


class Card(Frozen):
    name: str
    major: int
    minor: int
    compute_mode: int

    @property
    def arch(self) -> str:
        return f"sm_{self.major}{self.minor}"

    def __str__(self) -> str:
        return f"{self.name} ({self.arch})"


class Survey(Frozen):
    cards: tuple[Card, ...] = ()
    # The newest CUDA that the driver supports: 13010 for 13.1.
    cuda: int = 0
    # Why there are no cards, or why those that there are cannot be listed.
    absence: str = "the NVIDIA driver sees no GPU"
    problem: str = ""


@functools.cache
def survey() -> Survey:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("probe.py"))]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PROBE_LIMIT, check=True)
    except subprocess.TimeoutExpired:
        return Survey(problem="it does not answer")
    except subprocess.CalledProcessError as error:
        return Survey(problem=f"asking it for its cards ended with status {error.returncode}")
    return Survey.model_validate_json(done.stdout.splitlines()[-1])


def choose_device(choice: str) -> Device:
    if choice == "sim":
        return "sim"
    found = survey()
    if found.cards or found.problem:
        if obstacle := _obstacle(found):
            raise BrokenEnvironment(f"{obstacle}, or use --device sim.")
        return "gpu"
    if choice == "gpu":
        hidden = f' ({_VISIBLE} is "{os.environ[_VISIBLE]}")' if _VISIBLE in os.environ else ""
        raise BrokenEnvironment(f"--device gpu: {found.absence}{hidden}. Use --device sim.")
    return "sim"


def _obstacle(found: Survey) -> str:
    """The cause and the way out. An old card comes first, since no driver would help it."""
    if found.problem:
        return f"the NVIDIA driver does not work: {found.problem}. Mend it (see nvidia-smi)"
    for card in found.cards:
        if (card.major, card.minor) < OLDEST_ARCH:
            oldest = "sm_{}{}".format(*OLDEST_ARCH)
            return f"{card} is older than {oldest}, which CUDA 13 needs. Hide it with {_VISIBLE}"
        if card.compute_mode:
            return f"{card} cannot be shared by several processes. Run `nvidia-smi -c DEFAULT`"
    if found.cuda < OLDEST_CUDA:
        return (
            f"the NVIDIA driver supports CUDA {found.cuda // 1000}.{found.cuda % 1000 // 10}, "
            f"and TVM's wheel needs 13. Install driver {OLDEST_DRIVER} or later"
        )
    if importlib.util.find_spec("cupy") is None:
        return "a GPU needs cupy. Run `pip install '.[gpu]'` or `uv sync --extra gpu` in tvm-fuzz"
    return ""


def sandbox_variables(device: Device) -> list[dict[str, str]]:
    """The environment that binds a sandbox to each card."""
    if device == "sim":
        return [{}]
    count = len(survey().cards)
    # The driver numbers the user's cards in their order, and stops at the first that it lacks.
    names = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else map(str, range(count))
    return [{_VISIBLE: name.strip()} for name in names][:count]


def default_jobs(device: Device) -> int:
    cores = len(os.sched_getaffinity(0))
    if device == "sim":
        return cores
    count = len(survey().cards)
    return max(count, min(cores, SANDBOXES_PER_CARD * count))
