"""What every kind of program offers, and the arithmetic that its meaning is evaluated in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from generators import dtypes
from generators.build import Build
from generators.dtypes import Array, ArrayModule
from generators.frozen import Frozen
from generators.inputs import Input

if TYPE_CHECKING:
    import onnx


class Undefined(Exception):
    """The program has no meaning on these inputs: shapes do not fit, or C leaves it undefined."""


class Value(NamedTuple):
    """A tensor of `dtype`, held in an array of that dtype's working type."""

    array: Array
    dtype: str

    @classmethod
    def of(cls, array: np.ndarray, xp: ArrayModule = np) -> "Value":
        dtype = array.dtype.name
        return cls(xp.asarray(array.astype(dtypes.working_dtype(dtype))), dtype)


class Arithmetic:
    """Correctly rounded steps. The oracles subclass it to try what else a GPU may compute."""

    def __init__(self, xp: ArrayModule = np) -> None:
        self.xp = xp

    def settle(self, ideal: Array, dtype: str, error: Callable[[], Array]) -> Array:
        """What an inexact float step yields, given its ideal result in float64.

        `error()` bounds the absolute error that a correct implementation may make in each
        element, its last rounding included. It is 0 where the step is exact on these operands.
        """
        return dtypes.round_to(self.xp, ideal, dtype)

    def received(self, value: Value) -> Value:
        """Applied to each input."""
        return value

    def compared(self, operand: Array) -> Array:
        """Applied to each float operand of an operator that picks values by their order."""
        return operand


class Program(Frozen, ABC):
    """Subclasses add a `type` field that tells them apart in JSON."""

    @abstractmethod
    def source(self, inputs: Sequence[Input], build: Build) -> str:
        """Python that defines the IRModule `mod`, whose `main` takes the non-constant inputs.

        It runs after `generators.script.IMPORTS`, with `target` defined and the values of the
        constant inputs in the dict `constants`. A failed `assert` in it reports that TVM gave a
        wrong result; any other exception that its own lines raise is a harness error.
        """

    @abstractmethod
    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        """The outputs, from all inputs by name. Raises `Undefined`."""

    @abstractmethod
    def describe(self, inputs: Sequence[Input]) -> str:
        """One line for a title, such as `negative(float32[4, 0])`."""

    @abstractmethod
    def operators(self) -> tuple[str, ...]:
        """The name of each operator, buffer or schedule step: what reduction counts."""

    def is_kernel(self) -> bool:
        """Whether `main` is a scheduled PrimFunc that takes its outputs after its inputs."""
        return False

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto | None":
        """The same program in ONNX, at `opset` or any that fits; None if there is none."""
        return None
