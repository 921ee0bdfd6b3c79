"""A user's Python file, as it was written."""

from collections.abc import Sequence
from typing import Literal

from generators.arithmetic import Arithmetic, Value
from generators.build import Build
from generators.case import Calling, Case, Program, Shrinkers
from generators.frozen import short_hash
from generators.inputs import Input
from generators.shrinkers import builds, is_defined, tensors, text


class Script(Program):
    """A file that defines an IRModule or a PrimFunc, as format 1 stores one."""

    type: Literal["script"] = "script"
    text: str
    # The file's variable that holds the program, and the function to call in it.
    variable: str
    function: str = "main"
    # A PrimFunc works in place: its outputs are its arguments after the call.
    in_place: bool = False
    oracle = "llvm"
    is_code = True

    @property
    def calling(self) -> Calling:
        return "in-place" if self.in_place else "relax"

    @property
    def is_portable(self) -> bool:
        return not self.in_place

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        load = f"mod = as_module(load_script(SCRIPT)[{self.variable!r}], {self.function!r})"
        return f"{LOAD_SCRIPT}\n\n{_AS_MODULE}\n\n{as_literal(self.text)}{load}\n"

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []

    def shrinkers(self, case: Case) -> Shrinkers:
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


class WholeScript(Program):
    """A file that fails as it runs, in a way that none of the modules that it builds shows."""

    type: Literal["whole-script"] = "whole-script"
    text: str
    # What fails is its own check of a result, which any edit could make fail.
    checks_itself: bool = False
    oracle = "itself"
    is_code = True

    @property
    def calling(self) -> Calling:
        return "script"

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return f'{LOAD_SCRIPT}\n\n{as_literal(self.text)}load_script(SCRIPT, "__main__")\n'

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        return []

    def size(self) -> int:
        return text.size(self.text)

    def shrinkers(self, case: Case) -> Shrinkers:
        return Shrinkers(() if self.checks_itself else (text.drop_statements,), (), is_defined)

    def original_text(self) -> str:
        return self.text

    def traits(self) -> set[str]:
        return {f"script {short_hash(self.text)}"}

    def operators(self) -> tuple[str, ...]:
        return ("script",)

    def describe(self, inputs: Sequence[Input]) -> str:
        return f"a script of {len(self.text.splitlines())} lines"


def as_literal(script: str) -> str:
    lines = "".join(f"    {line!r}\n" for line in script.splitlines(keepends=True) or [""])
    return f"SCRIPT = (\n{lines})\n"


LOAD_SCRIPT = '''\
def load_script(text, name="script", file="<script>"):
    """Runs a Python file, and gives its variables. Printed modules come without imports."""
    import linecache, sys, types, typing

    module = sys.modules[name] = types.ModuleType(name)
    module.__file__, sys.argv = file, [file]
    module.__dict__.update(I=I, R=R, T=T, tvm=tvm, TypeVar=typing.TypeVar)
    for each in ("<script>", file):
        linecache.cache[each] = (len(text), None, text.splitlines(True), each)
    try:
        exec(compile(text, "<script>", "exec", dont_inherit=True), module.__dict__)
    except SystemExit as ending:
        failure = AssertionError(f"it exits with {ending.code}")
        if ending.code:
            raise failure.with_traceback(ending.__traceback__) from None
    return module.__dict__
'''

_AS_MODULE = '''\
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
