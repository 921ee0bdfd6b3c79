"""Turns an instruction's operands into functions of the lanes."""

from collections.abc import Callable

import numpy as np

from oracles.simulator.lanes import Lanes
from oracles.simulator.memory import VARIABLE_SLOT
from oracles.simulator.ops import Op, bitwise
from oracles.simulator.ptx import Kernel
from oracles.simulator.values import PRED, S64, SIGNED, DType, Value, cast, literal

Reader = Callable[[Lanes], Value]
_PATTERN = 1024
_NOT = Op(np.invert, (PRED,), bitwise)


def elements(operand: str) -> list[str]:
    """The registers of `{a,b}` or `a|b`, or the operand alone."""
    return operand.strip("{}").replace("|", ",").split(",")


class Operands:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.addresses = {
            name: (i + 1) * VARIABLE_SLOT + VARIABLE_SLOT // 2
            for i, name in enumerate((*kernel.variables, *kernel.parameters))
        }
        shared = {name: v.size for name, v in kernel.variables.items() if v.space == "shared"}
        dynamic = [name for name, size in shared.items() if size is None]
        # Their low bits are as if they lay in a row, each at the start of a swizzle's pattern.
        taken = 0
        for name in (*(each for each in shared if each not in dynamic), *dynamic[:1]):
            self.addresses[name] += taken
            taken += -(-(shared[name] or 0) // _PATTERN) * _PATTERN
        # Every array of dynamic shared memory is the same one.
        for name in dynamic:
            self.addresses[name] = self.addresses[dynamic[0]]

    def reader(self, operand: str, dtype: DType) -> Reader:
        if operand[0] in "-0123456789" or operand in self.addresses:
            constant = literal(str(self.addresses.get(operand, operand)), dtype)
            return lambda _: constant
        if operand[0] == "!":
            return lambda lanes: _NOT.track(lanes[operand[1:]])

        def read(lanes: Lanes) -> Value:
            value = lanes[operand]
            return value if value.dtype is dtype else cast(value, dtype)

        return read

    def address(self, operand: str) -> tuple[str, Reader, int]:
        """The base's name, its reader and the offset of `[base+offset]`."""
        base, _, offset = operand.strip("[]").partition("+")
        is_register = self.kernel.register_bits(base)
        read = (lambda lanes: lanes[base]) if is_register else self.reader(base, S64)
        return base, read, int(offset or "0", 0)

    def extension(self, register: str, dtype: DType) -> DType | None:
        """The dtype of `register`, if it is wider than the `dtype` that is put in it."""
        size = (self.kernel.register_bits(register) or 0) // 8
        return SIGNED[size] if size > dtype.itemsize else None
