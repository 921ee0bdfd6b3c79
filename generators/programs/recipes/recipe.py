"""A program that is a function of a few options, such as a kernel from one of TVM's libraries."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import JsonValue

from generators import dtypes
from generators.case import Calling
from generators.handling import Handling
from generators.inputs import Fill, Input
from generators.ops.draw import Range

# The values of each option, the plainest first.
Options = Mapping[str, Sequence[JsonValue]]
Meaning = Callable[..., Sequence[np.ndarray]]


class Inputs:
    """Collects a program's inputs, in the order of its parameters."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.RandomState(seed)
        self.made: list[Input] = []
        self.layout: list[JsonValue] = []

    def _add(self, make: Callable[[str], Input], kind: str = "tensor") -> None:
        self.made.append(make(f"x{len(self.made)}"))
        self.layout.append(kind)

    def tensor(
        self, shape: Sequence[int], dtype: str, within: Range = (-2, 2), *, whole: bool = True
    ) -> None:
        low, high = within
        fill = Fill(
            mode="whole" if whole else "real", seed=self.random.randint(2**16), low=low, high=high
        )
        self._add(lambda name: Input(name=name, shape=tuple(shape), dtype=dtype, data=fill))

    def output(self, shape: Sequence[int], dtype: str) -> None:
        self.tensor(shape, dtype, (0, 0))

    def given(self, values: Any, dtype: str = "int32") -> None:
        self._add(lambda name: Input.of(name, np.asarray(values).astype(dtypes.numpy_dtype(dtype))))

    def scalar(self, value: float, dtype: str = "int32") -> None:
        self._add(lambda name: Input.of(name, np.array(value, dtype)), "scalar")


class Made(NamedTuple):
    # Python that defines `mod`.
    source: str
    # From its inputs: what a Relax function returns, or a kernel's tensors after the call.
    meaning: Meaning
    calling: Calling = "in-place"
    handling: Handling = Handling()
    least_arch: int = 0
    # No step rounds on its inputs, in a kernel whose steps the interpreter cannot follow.
    is_exact: bool = False


class Recipe(NamedTuple):
    # The step to blame if its module is wrong from the start.
    origin: str
    options: Options
    # Takes `Inputs`, then the options by name. Raises `Undefined` where they do not go together.
    make: Callable[..., Made]


def updating(compute: Callable[..., Mapping[int, np.ndarray]], inputs: Inputs) -> Meaning:
    """A kernel's meaning, from one that gives the tensors which change, in float64 and by place."""

    def meaning(*arrays: np.ndarray) -> list[np.ndarray]:
        changed = compute(
            *(a.astype(float) if dtypes.is_float(a.dtype.name) else a.copy() for a in arrays)
        )
        after = [changed.get(n, array).astype(array.dtype) for n, array in enumerate(arrays)]
        return [each for each, kind in zip(after, inputs.layout, strict=True) if kind == "tensor"]

    return meaning


def library_kernel(module: str, call: str) -> str:
    return (
        f"from tvm.relax.frontend.nn.llm import {module}\n\n"
        f"kernel = {module}.{call}\n"
        'mod = tvm.IRModule({"main": kernel.with_attr("global_symbol", "main")})\n'
    )
