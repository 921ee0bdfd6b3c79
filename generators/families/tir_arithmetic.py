"""Kernels of the `tir` family that compute in a few of the dtypes, on scalars or on vectors."""

import textwrap
from fractions import Fraction

import numpy as np

from generators import dtypes
from generators.build import ARCHITECTURES, Build
from generators.case import Case
from generators.families.typed_expressions import DTYPES, Typed, TypedExpressions, cast
from generators.handling import Handling
from generators.inputs import Input
from generators.ops.draw import Choices
from generators.programs.module.drawn import DrawnKernel

_KERNEL = """\
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main({parameters}):
        tx = T.launch_thread("threadIdx.x", {threads})
{body}
"""
# Where a thread's lane `v` of `w` reads. Each has its own way of being vectorised.
_PLACES = ("tx * {w} + v",) * 5 + ("tx", "tx * {w} + {w} - 1 - v", "v * {threads} + tx")


def _values(choices: Choices, dtype: str, count: int) -> np.ndarray:
    least, greatest = dtypes.limits(dtype)
    if dtypes.is_float(dtype):
        pool = [n / 2 for n in range(-12, 13)]
    else:
        edges = [least, least + 1, greatest // 2, greatest // 2 + 1, greatest - 1, greatest]
        pool = [n for n in range(-9, 10) if least <= n <= greatest] + edges * choices.flag()
    pool = [each for each in pool if each] if choices.flag() and dtype != "bool" else pool
    return np.array([choices.pick(pool) for _ in range(count)], dtypes.numpy_dtype(dtype))


def arithmetic_case(choices: Choices) -> Case[DrawnKernel]:
    threads, width = choices.pick((1, 2, 3, 4)), choices.pick((1, 2, 2, 3, 4, 4, 4, 8))
    used = choices.shuffled(DTYPES)[: choices.between(1, 3)]
    thread, lane = np.divmod(np.arange(threads * width), width)
    leaves = [Typed("tx", "int32", thread.tolist()), Typed("v", "int32", lane.tolist())]
    inputs = []
    for n, dtype in enumerate((*used, used[0])):
        inputs.append(Input.of(f"A{n}", array := _values(choices, dtype, threads * width)))
        place = choices.pick(_PLACES).format(w=width, threads=threads)
        read = array[eval(place, {"tx": thread, "v": lane})].astype(dtypes.working_dtype(dtype))
        exactly = Fraction if dtypes.is_float(dtype) else int
        leaves += [Typed(f"A{n}[{place}]", dtype, [*map(exactly, read.tolist())])] * 3
    terms, lines = TypedExpressions(choices, leaves, used), []
    for n in range(choices.between(2, 5)):
        term, name = terms.term(choices.between(1, 4)), f"t{n}"
        loop = f"for v in T.{choices.pick(('vectorized', 'vectorized', 'serial'))}({width}):"
        if choices.chance(0.25):
            scope = choices.pick(("local", "local", "shared"))
            size, slot = (
                (width, "v") if scope == "local" else (threads * width, f"tx * {width} + v")
            )
            lines.append(f'{name} = T.alloc_buffer(({size},), "{term.dtype}", scope="{scope}")')
            lines += [loop, f"    {name}[{slot}] = {term.text}"]
            term = term._replace(text=f"{name}[{slot}]")
            terms.leaves += [term] * 3
        lines.append(loop)
        inner = terms
        if choices.chance(0.2):
            lines.append(f"    bound{n}: T.let[T.{term.dtype}] = {term.text}")
            bound = [term._replace(text=f"bound{n}")] * len(leaves)
            inner = TypedExpressions(choices, [*terms.leaves, *bound], used)
            term = inner.term(choices.between(0, 2))
        store = f"B{n}[tx * {width} + v] = {term.text}"
        guard = f"if {cast(inner.term(1), 'bool').text}: " if choices.chance(0.1) else ""
        lines.append(f"    {guard}{store}")
        inputs.append(Input.of(f"B{n}", _values(choices, term.dtype, threads * width)))
    text = _KERNEL.format(
        parameters=", ".join(f'{t.name}: T.Buffer({t.shape}, "{t.dtype}")' for t in inputs),
        threads=threads,
        body=textwrap.indent("\n".join(lines), " " * 8),
    )
    program = DrawnKernel(text=text, how=Handling(layout=["tensor"] * len(inputs)))
    return Case(
        program=program, inputs=tuple(inputs), build=Build(arch=choices.pick(ARCHITECTURES))
    )
