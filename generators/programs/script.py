"""Programs that come from a user's file."""

import base64
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal, Self

from pydantic import field_validator

from generators.arithmetic import Arithmetic, Program, Value
from generators.build import Build
from generators.inputs import Input

if TYPE_CHECKING:
    import onnx

_OPERATORS_NAMED = 4


def every_node(graph: "onnx.GraphProto") -> Iterator["onnx.NodeProto"]:
    """Those in the branches and bodies of control flow too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from every_node(attribute.g)


def importer_source(inputs: Sequence[Input]) -> str:
    """Python that defines `mod` from the ONNX `model`."""
    # Without its shape here, the importer would turn a declared extent of 0 into a symbol.
    shapes = {t.name: list(t.shape) for t in inputs if not t.constant and not any(t.symbols)}
    return (
        "from tvm.relax.frontend.onnx import from_onnx\n\n"
        f"mod = from_onnx(model, shape_dict={shapes!r})\n"
    )


class Imported(Program):
    """Judged by other implementations, since it has no rows in our tables."""

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        raise TypeError("an imported program has no meaning of its own")


class OnnxModel(Imported):
    type: Literal["onnx"] = "onnx"
    # The serialised ModelProto, in base64.
    model: str

    @field_validator("model")
    @classmethod
    def _is_base64(cls, model: str) -> str:
        base64.b64decode(model, validate=True)
        return model

    @classmethod
    def of(cls, model: "onnx.ModelProto") -> Self:
        return cls(model=base64.b64encode(model.SerializeToString()).decode())

    def proto(self) -> "onnx.ModelProto":
        import onnx

        return onnx.load_from_string(base64.b64decode(self.model))

    def onnx_model(self, inputs: Sequence[Input], opset: int | None) -> "onnx.ModelProto":
        return self.proto()

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        return importer_source(inputs)

    def operators(self) -> tuple[str, ...]:
        nodes = every_node(self.proto().graph)
        return tuple(node.op_type for node in nodes if node.op_type != "Constant")

    def describe(self, inputs: Sequence[Input]) -> str:
        operators = self.operators()
        named = len(operators) <= _OPERATORS_NAMED
        what = " → ".join(operators) if named else f"{len(operators)} operators"
        return f"ONNX {what}({', '.join(map(str, inputs))})"


class Script(Imported):
    """A Python file that defines an IRModule or a PrimFunc. Only a sandbox runs it."""

    type: Literal["script"] = "script"
    text: str
    # The file's variable that holds the program, and the function to call in it.
    variable: str
    function: str = "main"
    # A PrimFunc works in place: its outputs are its arguments after the call.
    in_place: bool = False

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        lines = "".join(f"    {line!r}\n" for line in self.text.splitlines(keepends=True))
        return f"{LOAD_SCRIPT}\n\nSCRIPT = (\n{lines})\n{self.load_source()}"

    def load_source(self) -> str:
        return f"mod = as_module(load_script(SCRIPT)[{self.variable!r}], {self.function!r})\n"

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
