"""A kind of program that is no part of the product: it adds whole numbers to its input in turn."""

from typing import Literal

from generators.arithmetic import Value
from generators.case import Program
from generators.shrinkers import usual


class Toy(Program):
    type: Literal["toy"] = "toy"
    addends: tuple[int, ...]

    def source(self, inputs, build):
        [x] = inputs
        lines = [
            f"x = relax.Var('x', R.Tensor({list(x.shape)}, {x.dtype!r}))",
            "bb = relax.BlockBuilder()",
            "with bb.function('main', [x]):",
            *(f"    x = bb.emit(R.add(x, R.const({n}, {x.dtype!r})))" for n in self.addends),
            "    bb.emit_func_output(x)",
            "mod = bb.get()",
        ]
        return "\n".join(lines)

    def evaluate(self, inputs, arithmetic):
        [x] = inputs.values()
        return [Value(x.array + sum(self.addends), x.dtype)]

    def describe(self, inputs):
        return " + ".join(map(str, [*inputs, *self.addends]))

    def operators(self):
        return tuple(f"add {n}" for n in self.addends)

    def shrinkers(self, case):
        return usual([drop_an_addend])


def drop_an_addend(case):
    addends = case.program.addends
    return (case.edited(addends=addends[:n] + addends[n + 1 :]) for n in range(len(addends)))
