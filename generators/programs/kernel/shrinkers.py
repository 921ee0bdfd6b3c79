"""The edits that the shrinkers of the TIR programs share."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from generators.case import Case, Shrinker
from generators.frozen import Frozen
from generators.inputs import Fill, Input, spell_out

T = TypeVar("T")
F = TypeVar("F", bound=Frozen)


def without(items: tuple[T, ...], n: int) -> tuple[T, ...]:
    return items[:n] + items[n + 1 :]


def replaced(items: tuple[T, ...], n: int, item: T) -> tuple[T, ...]:
    return (*items[:n], item, *items[n + 1 :])


def with_a_default(model: F) -> Iterator[F]:
    for name, field in type(model).model_fields.items():
        if not field.is_required() and getattr(model, name) != field.default:
            yield model.but(**{name: field.default})


def reshaped(tensor: Input, shape: tuple[int, ...]) -> Input:
    if isinstance(tensor.data, Fill):
        return tensor.but(shape=shape)
    return tensor.but(shape=shape, data=spell_out(np.resize(tensor.array(), shape)))


def restore_defaults(case: Case) -> Iterator[Case]:
    for program in with_a_default(case.program):
        yield case.but(program=program)


def in_each(field: str, simpler: Callable[[Any], Iterable[Frozen]] = with_a_default) -> Shrinker:
    """Tries what `simpler` makes of each part that this field of the program lists."""

    def simplify_parts(case: Case) -> Iterator[Case]:
        parts = getattr(case.program, field)
        for n, part in enumerate(parts):
            for candidate in simpler(part):
                yield case.edited(**{field: replaced(parts, n, candidate)})

    return simplify_parts
