"""How far rounding can move each output of a reference whose steps cannot be followed.

An error in a step does about what an error in the inputs would, so the inputs are moved instead.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from generators import dtypes
from generators.arithmetic import Undefined
from generators.case import Feed
from oracles.compare import Expected

# The outputs for other inputs, or None if it does not take them.
Rerun = Callable[[Feed], Sequence[np.ndarray] | None]
_DIRECTIONS = 6
# A few directions do not find the worst one.
_MARGIN = 2


def conditioned(
    centre: Sequence[Expected],
    rerun: Rerun,
    feed: Feed,
    error: float,
    variants: Iterable[Sequence[np.ndarray]] = (),
) -> list[Expected]:
    """Where each input and each output may be off by this part of itself.

    `variants` are further outputs that rounding could have given.
    """
    random = np.random.RandomState(0)
    floats = {name: a.astype(float) for name, a in feed.items() if a.dtype.name in dtypes.FLOATS}

    def distances(outputs: Sequence[np.ndarray] | None) -> list[np.ndarray]:
        if outputs is None or [*map(np.shape, outputs)] != [e.nominal.shape for e in centre]:
            return [np.zeros(each.nominal.shape) for each in centre]
        return [*map(Expected.distance, centre, outputs)]

    def moved(parts: Feed, sign: int) -> list[np.ndarray]:
        changed = {
            name: np.asarray(array * (1 + sign * parts[name])).astype(feed[name].dtype)
            for name, array in floats.items()
        }
        with contextlib.suppress(Undefined):
            return distances(rerun(feed | changed))
        return distances(None)

    def samples() -> Iterator[Iterable[np.ndarray]]:
        yield from map(distances, variants)
        for _ in range(_DIRECTIONS * bool(floats)):
            parts = {name: error * random.choice((-1, 1), a.shape) for name, a in floats.items()}
            # Arithmetic on round numbers is exact, so a jump at one is meant. One side has none.
            lesser = map(np.minimum, moved(parts, 1), moved(parts, -1))
            yield (d * dtypes.is_float(e.dtype) for d, e in zip(lesser, centre, strict=True))
            yield moved({name: parts[name] * (16 * a % 1 != 0) for name, a in floats.items()}, 1)

    with np.errstate(all="ignore"):
        widths = distances(None)
        for sample in samples():
            widths = [*map(np.fmax, widths, sample)]
        return [
            each.widened(_MARGIN * (width + each.rounding(error)))
            for each, width in zip(centre, widths, strict=True)
        ]
