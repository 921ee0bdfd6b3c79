"""Which cards this machine has, and whether they can be used."""

import functools
import importlib.util
import subprocess
import sys
from pathlib import Path

from generators.frozen import Frozen

# TVM's wheel is built with CUDA 13, which compiles for nothing before Turing.
OLDEST_CUDA, OLDEST_DRIVER, OLDEST_ARCH = 13_000, 580, (7, 5)

VISIBLE = "CUDA_VISIBLE_DEVICES"
# Waking several cards takes tens of seconds; a wedged driver never answers.
_PROBE_LIMIT = 120


class Card(Frozen):
    name: str
    major: int
    minor: int
    compute_mode: int
    # Only in a survey of `memory`.
    free_bytes: int = 0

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
def survey(*, memory: bool = False) -> Survey:
    """Asking for `memory` makes a context on each card, which is slow."""
    probe = str(Path(__file__).with_name("probe.py"))
    command = [sys.executable, "-I", "-S", probe, *["--memory"] * memory]
    try:
        done = subprocess.run(command, capture_output=True, timeout=_PROBE_LIMIT, check=True)
    except subprocess.TimeoutExpired:
        return Survey(problem="it does not answer")
    except subprocess.CalledProcessError as error:
        return Survey(problem=f"asking it for its cards ended with status {error.returncode}")
    return Survey.model_validate_json(done.stdout.splitlines()[-1])


def obstacle(found: Survey) -> str:
    """The cause and the way out. An old card comes first, since no driver would help it."""
    if found.problem:
        return f"the NVIDIA driver does not work: {found.problem}. Mend it (see nvidia-smi)"
    for card in found.cards:
        if (card.major, card.minor) < OLDEST_ARCH:
            oldest = "sm_{}{}".format(*OLDEST_ARCH)
            return f"{card} is older than {oldest}, which CUDA 13 needs. Hide it with {VISIBLE}"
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
