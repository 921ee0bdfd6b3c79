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
    """`source` defines `wanted` from `inputs`. They are masked if it is random.

    Raises `Undefined` where PyTorch refuses.
    """
    namespace: dict[str, Any] = {"inputs": arrays}
    chance = torch.get_rng_state()
    try:
        # oneDNN's LSTM does not check its weights' shapes, and reads beyond those that are short.
        with torch.backends.mkldnn.flags("torch.lstm(" not in source, allow_tf32=None):
            exec(source, namespace)
    except Exception as error:  # Each operator has its own kind of error.
        raise Undefined(f"PyTorch refuses it: {error}") from None
    is_random = not torch.equal(chance, torch.get_rng_state())
    return [np.ma.MaskedArray(each, True) if is_random else each for each in namespace["wanted"]]


def can_be_traced(source: str) -> bool:
    """`source` defines `Model`."""
    try:
        exec(f"{source}torch.fx.symbolic_trace(Model())", {})
    except Exception:  # As above.
        return False
    return True
