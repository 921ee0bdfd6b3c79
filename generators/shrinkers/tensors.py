"""Candidates with smaller or plainer inputs, for any kind of program."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from generators import dtypes
from generators.case import Case
from generators.inputs import Fill, Input, spell_out

# An axis of an input, by their positions.
Axis = tuple[int, int]
# More pairs than this would spend the budget on edits that seldom stay valid.
_PAIRS_TRIED = 15
_LONG = 256
_CAPS = (2, 5, 33)
_PLAIN_DATA = (Fill(mode="ones"), Fill(mode="count", low=1, high=8), Fill(mode="whole"))
_PLAIN_DTYPES = ("float32", "int32")


def _edited(case: Case, which: Collection[int], edit: Callable[[Input], Input]) -> Case:
    return case.but(inputs=tuple(edit(t) if n in which else t for n, t in enumerate(case.inputs)))


def _holding(tensor: Input, array: np.ndarray, **changes: object) -> Input:
    return tensor.but(shape=array.shape, dtype=array.dtype.name, data=spell_out(array), **changes)


def cut(array: np.ndarray, extent: int, size: int) -> np.ndarray:
    """With every axis of that extent at this size."""
    return np.asarray(array[tuple(slice(size if n == extent else n) for n in array.shape)])


def _all_then_each(positions: Iterable[int]) -> list[list[int]]:
    chosen = list(positions)
    return [chosen] * (len(chosen) > 1) + [[position] for position in chosen]


def make_static(case: Case) -> Iterator[Case]:
    for which in _all_then_each(n for n, t in enumerate(case.inputs) if t.symbols):
        yield _edited(case, which, lambda tensor: tensor.but(symbols=()))


def pass_constants_in(case: Case) -> Iterator[Case]:
    for which in _all_then_each(n for n, t in enumerate(case.inputs) if t.constant):
        yield _edited(case, which, lambda tensor: tensor.but(constant=False))


def _axis_groups(case: Case) -> Iterator[tuple[int, list[Axis]]]:
    """Axes of one extent often have to change together: all of them, then each, then pairs."""
    by_extent: dict[int, list[Axis]] = {}
    for n, tensor in enumerate(case.inputs):
        for axis, extent in enumerate(tensor.shape):
            by_extent.setdefault(extent, []).append((n, axis))
    for extent, axes in sorted(by_extent.items(), reverse=True):
        pairs = itertools.islice(itertools.combinations(axes, 2), _PAIRS_TRIED)
        for group in dict.fromkeys([tuple(axes), *((axis,) for axis in axes), *pairs]):
            symbols = {case.inputs[n].declared_shape[axis] for n, axis in group} - {extent}
            if all(case.inputs[n].declared_shape[a] not in symbols for n, a in {*axes} - {*group}):
                yield extent, list(group)


def _taking(case: Case, group: list[Axis], indices: range) -> Case:
    inputs = list(case.inputs)
    for n, axis in group:
        array = inputs[n].array()
        shape = [len(indices) if a == axis else extent for a, extent in enumerate(array.shape)]
        taken = array.take(indices, axis) if array.size else np.ones(shape, array.dtype)
        inputs[n] = _holding(inputs[n], taken)
    return case.but(inputs=tuple(inputs))


def fill_empty_axes(case: Case) -> Iterator[Case]:
    """An extent of 0 is a feature, not a size: it stays only where the failure needs it."""
    return (_taking(case, group, range(1)) for extent, group in _axis_groups(case) if not extent)


def cap_extents(case: Case) -> Iterator[Case]:
    """All at once, which takes few tries. An extent of 1 has bugs of its own, so it waits."""
    axes = [((n, a), extent) for n, t in enumerate(case.inputs) for a, extent in enumerate(t.shape)]
    for cap in _CAPS:
        if longer := [axis for axis, extent in axes if extent > cap]:
            yield _taking(case, longer, range(cap))


def shrink_extents(case: Case) -> Iterator[Case]:
    for extent, group in _axis_groups(case):
        # Steps of one would spend the whole budget on a real model's extent.
        last = extent - 1 if extent <= _LONG else extent * 15 // 16
        for size in sorted({1, 2, 3, extent // 2, extent * 3 // 4, last}):
            if 0 < size < extent:
                yield _taking(case, group, range(size))
        if extent > 1:
            # The value that matters may be in the other half.
            yield _taking(case, group, range(extent // 2, extent))


def drop_unit_axes(case: Case) -> Iterator[Case]:
    def squeezed(tensor: Input, axis: int) -> Input:
        symbols = list(tensor.symbols)
        if symbols:
            del symbols[axis]
        return _holding(tensor, tensor.array().squeeze(axis), symbols=symbols)

    rank = max((len(tensor.shape) for tensor in case.inputs), default=0)
    for axis in range(-rank, 0):
        has_it = (n for n, t in enumerate(case.inputs) if t.shape[::-1][-axis - 1 : -axis] == (1,))
        for which in _all_then_each(has_it):
            yield _edited(case, which, lambda tensor: squeezed(tensor, axis))  # noqa: B023


def use_plain_dtypes(case: Case) -> Iterator[Case]:
    for dtype in dict.fromkeys(tensor.dtype for tensor in case.inputs):
        which = [n for n, tensor in enumerate(case.inputs) if tensor.dtype == dtype]
        for plain in itertools.takewhile(dtype.__ne__, _PLAIN_DTYPES):
            if plain == "float32" or not dtypes.is_float(dtype):
                yield _edited(case, which, lambda t: _holding(t, t.array().astype(plain)))  # noqa: B023


def _filled(tensor: Input, rank: int) -> Input:
    return tensor.but(data=_PLAIN_DATA[rank]).explicit()


def _data_rank(tensor: Input) -> int:
    ranks = range(len(_PLAIN_DATA))
    return next((rank for rank in ranks if tensor == _filled(tensor, rank)), len(ranks))


def use_plain_values(case: Case) -> Iterator[Case]:
    ranks = [*map(_data_rank, case.inputs)]
    for rank in range(len(_PLAIN_DATA)):
        for which in _all_then_each(n for n, own in enumerate(ranks) if own > rank):
            yield _edited(case, which, lambda tensor: _filled(tensor, rank))  # noqa: B023


def intricacy(tensor: Input) -> tuple[int, int, int, int, int]:
    """What these shrinkers lessen, in order."""
    return (
        bool(tensor.symbols) + tensor.constant,
        sum(tensor.shape),
        len(tensor.shape),
        (*_PLAIN_DTYPES, tensor.dtype).index(tensor.dtype),
        _data_rank(tensor),
    )


STRUCTURE = (fill_empty_axes, cap_extents)
TYPES = (make_static, pass_constants_in, shrink_extents, drop_unit_axes, use_plain_dtypes)
DATA = (use_plain_values,)
