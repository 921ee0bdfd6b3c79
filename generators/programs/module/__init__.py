"""An IRModule that a user's script has made, as TVMScript, with what the script does to it."""

import operator
import re
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from generators import dtypes
from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.case import Calling, Case, Program, Shrinkers
from generators.frozen import Frozen, short_hash
from generators.handling import Handling
from generators.inputs import Input
from generators.programs.module.shrinkers import shrinkers_for
from generators.programs.script import as_literal
from generators.shrinkers import text

_OPERATORS_NAMED = 4
_NO_OPERATORS = {"cls", "const", "dataflow", "func_attr", "function", "output", "shape", "str"}


class Recorded(Frozen):
    """What a reference that is not at hand gave for the case's inputs."""

    by: str
    outputs: tuple[Input, ...]
    # For each output, the elements that it says nothing of.
    left_out: tuple[Input, ...]
    # How far rounding can move each element, where the module's steps cannot be followed.
    widths: tuple[Input, ...] = Field(default=(), exclude_if=operator.not_)


class Module(Program):
    # Python that defines `Module`, whose function `main` is the one to call.
    text: str
    # Its TVMScript, where that cannot be parsed again and `text` is TVM's JSON.
    shown: str = ""
    # Python for each primitive that is applied to it, as a schedule's trace prints them.
    schedule: tuple[str, ...] = ()
    how: Handling
    # Without it, the interpreter says what `Module` means.
    recorded: Recorded | None = None
    # The interpreter ran it without a fault, as it must each reduced form.
    is_sound: bool = False
    oracle = "meaning"
    is_code = True

    @property
    def handling(self) -> Handling:
        return self.how

    @property
    def listing(self) -> str:
        return self.shown or self.text

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        if self.shown or not re.search(r"TypeVar\(|T\.int\d+\(\)", self.text):
            return f"{self.text}\n{self._scheduling()}"
        # Python would evaluate a signature before its symbols are declared. TVM's parser does not.
        parse = "Module = tvm.script.from_source(SCRIPT)"
        bare = re.sub(r"(?m)^(from|import) .*\n+", "", self.text)
        return f"{as_literal(bare)}{parse}\n{self._scheduling()}"

    def _scheduling(self) -> str:
        if not self.schedule:
            return "mod = Module.clone()\n"
        return "\n".join(["sch = s_tir.Schedule(Module)", *self.schedule, "mod = sch.mod\n"])

    def original_text(self) -> str:
        return f"{self.listing}\n{self._scheduling()}"

    def conversions(self) -> list[str]:
        return [name for name in dtypes.FLOATS if name in self.listing]

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []

    def size(self) -> int:
        return text.size(self.text) + len(self.schedule + self.how.passes) + bool(self.recorded)

    def shrinkers(self, case: Case[Any]) -> Shrinkers:
        return shrinkers_for(case)


class RelaxModule(Module):
    type: Literal["relax-module"] = "relax-module"
    is_operator_graph = True

    @property
    def is_portable(self) -> bool:
        is_plain = not (self.schedule or self.how.passes or self.how.options or self.how.llvm)
        return is_plain and "thread" not in self.listing

    def operators(self) -> tuple[str, ...]:
        names = re.findall(r"\bR\.(?:\w+\.)*([a-z]\w*)\(", self.listing)
        return tuple(name for name in names if name not in _NO_OPERATORS)

    def describe(self, inputs: Sequence[Input]) -> str:
        operators = self.operators()
        named = 0 < len(operators) <= _OPERATORS_NAMED
        what = " → ".join(operators) if named else f"{len(operators)} operators"
        return f"Relax {what}({', '.join(map(str, inputs))})"


class TirModule(Module):
    type: Literal["tir-module"] = "tir-module"

    @property
    def calling(self) -> Calling:
        return "in-place"

    def operators(self) -> tuple[str, ...]:
        primitives = re.findall(r"\bsch\.(?!get|work_on)(\w+)", "\n".join(self.schedule))
        return ("kernel", *primitives)

    def traits(self) -> set[str]:
        return {*self.operators()[1:]} or {f"kernel {short_hash(self.text)}"}

    def describe(self, inputs: Sequence[Input]) -> str:
        primitives = ", ".join(dict.fromkeys(self.operators()[1:]))
        return f"kernel({', '.join(map(str, inputs))}){primitives and ' under '}{primitives}"
