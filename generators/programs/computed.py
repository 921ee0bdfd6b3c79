"""A program whose meaning is a plain function of its inputs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from generators.arithmetic import Arithmetic, Value
from generators.case import Program
from generators.inputs import Input


class Computed(Program):
    oracle = "computed"
    judged_by: ClassVar[str] = "its formula"
    # How far any element that `meaning` gives may itself be off.
    resolution: ClassVar[float] = 0

    @property
    def is_exact(self) -> bool:
        """No step rounds on its inputs."""
        return False

    @property
    def own_weights(self) -> Sequence[Input]:
        """`meaning` takes other values for the first few of these, after the inputs."""
        return ()

    @abstractmethod
    def meaning(self, arrays: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        """The outputs, masked where nothing can be said of them. Raises `Undefined`."""

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []
