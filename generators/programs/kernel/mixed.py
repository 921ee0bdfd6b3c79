"""A Relax function that passes one tensor through PrimFuncs with different `target` attributes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from generators.arithmetic import Arithmetic, Value, require
from generators.build import Build
from generators.case import Case, Program, Shrinkers
from generators.dtypes import Array
from generators.frozen import Frozen
from generators.inputs import Input
from generators.programs.kernel import numerics
from generators.programs.kernel.shrinkers import in_each, restore_defaults, without
from generators.shrinkers import usual

Operation = Literal["negative", "twice", "transpose", "flatten", "repeat", "sum", "max", "gram"]
# Repeating and multiplying out grow a tensor, and a case file may ask for many of them.
_MAX_TERMS = 2**24


class _Row(NamedTuple):
    compute: str  # a function of one tensor, for `emit_te`
    meaning: Callable[[Array, str, Arithmetic], Array]


def _sum(x: Array, dtype: str, arithmetic: Arithmetic) -> Array:
    whole = numerics.is_whole(x, arithmetic.xp)
    return numerics.total(x, (x.ndim - 1,), dtype, arithmetic, whole)[..., None]


def _gram(x: Array, dtype: str, arithmetic: Arithmetic) -> Array:
    require(x.ndim == 2 and x.size * len(x) <= _MAX_TERMS, "gram takes a small matrix")
    whole = numerics.is_whole(x, arithmetic.xp)
    return numerics.total(x[:, None] * x[None], (2,), dtype, arithmetic, whole)


_ROWS: dict[Operation, _Row] = {
    "negative": _Row("topi.negative", lambda x, *_: -x),
    "twice": _Row("lambda a: topi.add(a, a)", lambda x, *_: x + x),
    "transpose": _Row("topi.transpose", lambda x, *_: x.T),
    # With a symbolic extent these two make Relax compute the new one in a host helper.
    "flatten": _Row("lambda a: topi.reshape(a, [math.prod(a.shape)])", lambda x, *_: x.ravel()),
    "repeat": _Row("lambda a: topi.repeat(a, 2, 0)", lambda x, *_: x.repeat(2, 0)),
    "sum": _Row("lambda a: topi.sum(a, -1, keepdims=True)", _sum),
    "max": _Row("lambda a: topi.max(a, -1, keepdims=True)", lambda x, *_: x.max(-1, keepdims=True)),
    "gram": _Row("lambda a: topi.matmul(a, a, transp_b=True)", _gram),
}

_CHECK_HOST_FUNCTIONS = """\
with target:
    scheduled = dl.ApplyDefaultSchedule(dl.gpu.Fallback())(mod.clone())
for function in scheduled.functions.values():
    if "target" in function.attrs and function.attrs["target"].kind.name == "llvm":
        bound = "thread_binding" in function.script()
        assert not bound, "dlight bound threads in a function whose target is llvm"\
"""
# Under `tvm.compile` every function has been given a target before this pass sees it.
_VERIFY_MEMORY = """\
lowered = relax.get_default_pipeline(target)(mod.clone())
for function in lowered.functions.values():
    if isinstance(function, tirx.PrimFunc) and "target" not in function.attrs:
        tirx.transform.VerifyMemory()(tvm.IRModule({"main": function}))\
"""


class Function(Frozen):
    operation: Operation
    target: Literal["cuda", "llvm"] | None = None
    # Where the function's own CUDA target differs from the build's.
    max_num_threads: int | None = Field(default=None, ge=1, le=1024)

    def __str__(self) -> str:
        return f"{self.operation}@{self.target}" if self.target else self.operation


class Mixed(Program):
    type: Literal["mixed"] = "mixed"
    functions: tuple[Function, ...] = Field(min_length=1, max_length=16)
    # Also runs VerifyMemory by itself on the functions that have no target yet.
    verifies_memory: bool = False

    def operators(self) -> tuple[str, ...]:
        return tuple(map(str, self.functions))

    def shrinkers(self, case: Case) -> Shrinkers:
        negate = in_each("functions", as_negative)
        return usual((drop_functions, restore_defaults, in_each("functions"), negate))

    def describe(self, inputs: Sequence[Input]) -> str:
        text = ", ".join(map(str, inputs))
        for function in self.functions:
            text = f"{function}({text})"
        return text + " under VerifyMemory" * self.verifies_memory

    def evaluate(self, inputs: dict[str, Value], arithmetic: Arithmetic) -> list[Value]:
        xp, values = arithmetic.xp, list(inputs.values())
        require(len(values) == 1 and values[0].array.ndim, "there must be one input, with an axis")
        dtype = numerics.common_dtype(values, xp)
        x = numerics.checked(values[0].array.astype("float64"), dtype, xp)
        for function in self.functions:
            require(x.size <= _MAX_TERMS, "a tensor grows too large")
            x = numerics.checked(_ROWS[function.operation].meaning(x, dtype, arithmetic), dtype, xp)
        return [numerics.finished(x, dtype, xp)]

    def source(self, inputs: Sequence[Input], build: Build) -> str:
        (tensor,) = inputs
        symbols = list(dict.fromkeys(filter(None, tensor.symbols)))
        extents = [
            f"n{symbols.index(extent)}" if isinstance(extent, str) else str(extent)
            for extent in tensor.declared_shape
        ]
        on_host = any(function.target == "llvm" for function in self.functions)
        lines = [
            *["import math"] * any(f.operation == "flatten" for f in self.functions),
            "from tvm import topi",
            "",
            *(f'n{n} = tirx.Var("n{n}", "int64")' for n in range(len(symbols))),
            f'x = relax.Var("x", R.Tensor([{", ".join(extents)}], "{tensor.dtype}"))',
            *['gpu, cpu = I.vdevice(target), I.vdevice("llvm")'] * on_host,
            "bb = relax.BlockBuilder()",
            'with bb.function("main", [x]):',
            *(f"    {line}" for line in self._calls(build)),
            "    bb.emit_func_output(x)",
            "mod = bb.get()",
        ]
        if on_host:
            lines.append('mod.update_global_info("vdevice", [gpu, cpu])')
            lines.append(_CHECK_HOST_FUNCTIONS)
        return "\n".join([*lines, *[_VERIFY_MEMORY] * self.verifies_memory, ""])

    def _calls(self, build: Build) -> Iterator[str]:
        # Outside a dataflow block, so that no function is fused away from its target.
        device = "gpu"
        for n, function in enumerate(self.functions):
            wanted = "cpu" if function.target == "llvm" else "gpu"
            if wanted != device:
                yield f"x = bb.emit(R.to_vdevice(x, {wanted}))"
            device = wanted
            arguments = f'{_ROWS[function.operation].compute}, x, primfunc_name_hint="f{n}"'
            if function.target:
                own = _own_target(function, build)
                arguments += f', primfunc_attrs={{"target": tvm.target.Target({own!r})}}'
            yield f"x = bb.emit_te({arguments})"
        if device != "gpu":
            yield "x = bb.emit(R.to_vdevice(x, gpu))"


def _own_target(function: Function, build: Build) -> object:
    if function.target == "llvm":
        return "llvm"
    limit = {"max_num_threads": function.max_num_threads} if function.max_num_threads else {}
    return {"kind": "cuda", "arch": build.arch, **limit}


def drop_functions(case: Case[Mixed]) -> Iterator[Case]:
    functions = case.program.functions
    for n in range(len(functions)) if len(functions) > 1 else ():
        yield case.edited(functions=without(functions, n))


def as_negative(function: Function) -> Iterator[Function]:
    if function.operation != "negative":
        yield function.but(operation="negative")
