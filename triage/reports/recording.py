"""What TVM asked of NVRTC and of the driver, as plain data that can be played without TVM."""

from typing import Literal, NamedTuple

import numpy as np

# A buffer, counted in the order of allocation, and an offset in it.
Pointer = tuple[int, int]


class Call(NamedTuple):
    # A function of the script in templates/cuda_repro.py.jinja.
    name: Literal["allocate", "upload", "copy", "launch", "download"]
    arguments: tuple[object, ...]
    # What was uploaded or downloaded.
    data: bytes = b""


class Recording(NamedTuple):
    source: str
    options: tuple[str, ...]
    calls: list[Call]
    # For each of the case's runs.
    outputs: list[list[np.ndarray]]
