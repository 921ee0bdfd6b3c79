"""Simpler candidates for the programs that are written in TIR."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from generators.arithmetic import Program
from generators.case import Case
from generators.frozen import Frozen
from generators.inputs import Fill, Input, spell_out
from generators.programs.kernel import Mixed, Scheduled, Staging
from generators.programs.kernel.workload import WINDOW

T = TypeVar("T")
F = TypeVar("F", bound=Frozen)

# Whether a buffer fails hangs on its size modulo a word, so halving skips the smallest that do.
# Two words of int1 and one element more cover every remainder.
_SIZES_TRIED = 65


def _edited(case: Case, **changes: Any) -> Case:
    return case.but(program=case.program.but(**changes))


def _without(items: tuple[T, ...], n: int) -> tuple[T, ...]:
    return items[:n] + items[n + 1 :]


def _replaced(items: tuple[T, ...], n: int, item: T) -> tuple[T, ...]:
    return (*items[:n], item, *items[n + 1 :])


def _with_a_default(model: F) -> Iterator[F]:
    for name, field in type(model).model_fields.items():
        if not field.is_required() and getattr(model, name) != field.default:
            yield model.but(**{name: field.default})


def _reshaped(tensor: Input, shape: tuple[int, ...]) -> Input:
    if isinstance(tensor.data, Fill):
        return tensor.but(shape=shape)
    return tensor.but(shape=shape, data=spell_out(np.resize(tensor.array(), shape)))


def restore_defaults(case: Case) -> Iterator[Case]:
    for program in _with_a_default(case.program):
        yield case.but(program=program)


def _restore_defaults_in(field: str) -> Callable[[Case], Iterator[Case]]:
    def restore_defaults_of_parts(case: Case) -> Iterator[Case]:
        parts = getattr(case.program, field)
        for n, part in enumerate(parts):
            for simpler in _with_a_default(part):
                yield _edited(case, **{field: _replaced(parts, n, simpler)})

    return restore_defaults_of_parts


def drop_buffers(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Staging)
    buffers, inputs = case.program.buffers, case.inputs
    for n in range(len(buffers)) if len(buffers) > 2 else ():
        yield _edited(case, buffers=(buffers[n],)).but(inputs=(inputs[n],))
    for n in range(len(buffers)) if len(buffers) > 1 else ():
        yield _edited(case, buffers=_without(buffers, n)).but(inputs=_without(inputs, n))


def shorten_buffers(case: Case) -> Iterator[Case]:
    for n, tensor in enumerate(case.inputs):
        flattened = [tensor.size] if len(tensor.shape) > 1 else []
        for size in [*range(1, min(tensor.size, _SIZES_TRIED + 1)), *flattened]:
            yield case.but(inputs=_replaced(case.inputs, n, _reshaped(tensor, (size,))))


def use_fewer_threads(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Staging)
    for threads in (1, 2, 8):
        if threads < (case.program.threads or 0):
            yield _edited(case, threads=threads)


def drop_functions(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Mixed)
    functions = case.program.functions
    for n in range(len(functions)) if len(functions) > 1 else ():
        yield _edited(case, functions=_without(functions, n))


def simplify_functions(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Mixed)
    functions = case.program.functions
    for n, function in enumerate(functions):
        if function.operation != "negative":
            simpler = function.but(operation="negative")
            yield _edited(case, functions=_replaced(functions, n, simpler))


def drop_steps(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Scheduled)
    steps = case.program.steps
    for n in range(len(steps)):
        yield _edited(case, steps=_without(steps, n))
    # A step picks its loop by position, so dropping one can send the next to another loop.
    for n in range(len(steps) - 1):
        yield _edited(case, steps=steps[:n] + steps[n + 2 :])


def shrink_steps(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Scheduled)
    steps = case.program.steps
    for n, step in enumerate(steps):
        smaller = [step.but(factor=factor) for factor in (2, 3, 4) if factor < step.factor]
        smaller += [step.but(at=at) for at in (1, 2) if at < step.at]
        for simpler in smaller:
            yield _edited(case, steps=_replaced(steps, n, simpler))


def simplify_workload(case: Case) -> Iterator[Case]:
    assert isinstance(case.program, Scheduled)
    workload = case.program.workload
    for n in range(2) if workload.operands[1:] else ():
        output = "".join(axis for axis in workload.output if axis in workload.operands[n])
        alone = workload.but(operands=(workload.operands[n],), output=output)
        yield _edited(case, workload=alone).but(inputs=(case.inputs[n],))
    for simpler in _with_a_default(workload):
        yield _edited(case, workload=simpler)


def shrink_axes(case: Case) -> Iterator[Case]:
    """Drops or shortens an axis in all the operands that have it."""
    assert isinstance(case.program, Scheduled)
    workload = case.program.workload
    extents = workload.extents([tensor.shape for tensor in case.inputs])

    def resized(changed: dict[str, int], operands: tuple[str, ...]) -> Case:
        shapes = [tuple(changed[axis] for axis in axes) for axes in operands]
        return case.but(inputs=tuple(map(_reshaped, case.inputs, shapes)))

    axes = [axis for axis in extents if axis != WINDOW or not workload.radius]
    for axis in axes:
        operands = tuple(subscripts.replace(axis, "") for subscripts in workload.operands)
        fewer = workload.but(operands=operands, output=workload.output.replace(axis, ""))
        yield _edited(resized(extents, operands), workload=fewer)
    for axis in axes:
        extent = extents[axis]
        for shorter in sorted({1, 2, 3, extent // 2, extent - 1}):
            if 0 < shorter < extent:
                yield resized(extents | {axis: shorter}, workload.operands)


_Passes = dict[type[Program], tuple[Callable[[Case], Iterator[Case]], ...]]
STRUCTURE: _Passes = {
    Staging: (drop_buffers, restore_defaults, _restore_defaults_in("buffers")),
    Mixed: (
        drop_functions,
        restore_defaults,
        _restore_defaults_in("functions"),
        simplify_functions,
    ),
    Scheduled: (drop_steps, restore_defaults, simplify_workload),
}
DETAILS: _Passes = {
    Staging: (shorten_buffers, use_fewer_threads),
    Scheduled: (shrink_axes, _restore_defaults_in("steps"), shrink_steps),
}
