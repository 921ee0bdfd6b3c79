"""A user's TVMScript file."""

from collections.abc import Sequence
from typing import Literal

from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.case import Calling, Case, InKernels, Program, Shrinkers
from generators.frozen import short_hash
from generators.inputs import Input
from generators.shrinkers import builds, is_defined, tensors


class Script(Program):
    """A Python file that defines an IRModule or a PrimFunc. Only a sandbox runs it."""

    type: Literal["script"] = "script"
    text: str
    # The file's variable that holds the program, and the function to call in it.
    variable: str
    function: str = "main"
    # A PrimFunc works in place: its outputs are its arguments after the call.
    in_place: bool = False
    oracle = "llvm"

    @property
    def calling(self) -> Calling:
        return "in-place" if self.in_place else "relax"

    @property
    def is_portable(self) -> bool:
        return not self.in_place

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        lines = "".join(f"    {line!r}\n" for line in self.text.splitlines(keepends=True))
        load = f"mod = as_module(load_script(SCRIPT)[{self.variable!r}], {self.function!r})"
        return f"{LOAD_SCRIPT}\n\nSCRIPT = (\n{lines})\n{load}\n"

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []

    def shrinkers(self, case: Case, in_kernels: InKernels) -> Shrinkers:
        # Its signature is in its text, which is not ours to edit.
        return Shrinkers(builds.OPTIONS, tensors.DATA, is_defined)

    def original_text(self) -> str:
        return self.text

    def traits(self) -> set[str]:
        return {f"script {short_hash(self.model_dump_json())}"}

    def operators(self) -> tuple[str, ...]:
        return ("script",)

    def describe(self, inputs: Sequence[Input]) -> str:
        return f"TVMScript {self.variable}({', '.join(map(str, inputs))})"


LOAD_SCRIPT = '''\
def load_script(text):
    """The variables that a TVMScript file defines. Printed modules come without imports."""
    import linecache, sys, types, typing

    module = sys.modules["script"] = types.ModuleType("script")
    module.__file__ = "<script>"
    module.__dict__.update(I=I, R=R, T=T, TypeVar=typing.TypeVar)
    linecache.cache["<script>"] = (len(text), None, text.splitlines(True), "<script>")
    exec(compile(text, "<script>", "exec"), module.__dict__)
    return module.__dict__


def as_module(program, function):
    """An IRModule whose main is that function."""
    functions = {function: program}
    if isinstance(program, tvm.IRModule):
        if function == "main":
            return program
        functions = {k: v for k, v in program.functions_items() if k.name_hint != function}
        functions[function] = program[function]
    main = functions.pop(function).with_attr("global_symbol", "main")
    return tvm.IRModule({**functions, "main": main})
'''
