"""Runs a module in PyTorch itself. A sandbox imports this once, before it forks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

# Most of what the first export loads. An export itself would start CUDA before the fork.
import torch.export._trace

from generators.arithmetic import Undefined

torch.set_num_threads(1)


def run_eagerly(source: str, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """`source` defines `wanted` from `inputs`. Raises `Undefined` where PyTorch refuses."""
    namespace: dict[str, Any] = {"inputs": arrays}
    try:
        exec(source, namespace)
    except Exception as error:  # Each operator has its own kind of error.
        raise Undefined(f"PyTorch refuses it: {error}") from None
    return list(namespace["wanted"])
