"""Runs a module in PyTorch itself. A sandbox imports this once, before it forks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from generators.arithmetic import Undefined

torch.set_num_threads(1)
# The first export loads much of PyTorch.
torch.export.export(torch.nn.ReLU(), (torch.zeros(1),)).run_decompositions()


def run_eagerly(source: str, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """`source` defines `wanted` from `inputs`. Raises `Undefined` where PyTorch refuses."""
    namespace: dict[str, Any] = {"inputs": arrays}
    try:
        exec(source, namespace)
    except Exception as error:  # Each operator has its own kind of error.
        raise Undefined(f"PyTorch refuses it: {error}") from None
    return list(namespace["wanted"])
