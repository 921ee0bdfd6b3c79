"""numpy under cupy's name, for the pretend card."""

import os
from types import SimpleNamespace

import numpy as np


class _Array(np.ndarray):
    def get(self):
        return np.asarray(self)


def ones(*arguments, **options):
    return np.ones(*arguments, **options).view(_Array)


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


def __getattr__(name):
    if "PRETEND_BROKEN_CUPY" in os.environ:
        raise AttributeError(name)
    return getattr(np, name)
