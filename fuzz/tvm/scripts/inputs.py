"""Chooses the inputs that we call a program with: its feed, its sizes, and values to suit."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from fuzz.feeds import FeedFile
from fuzz.tvm.scripts.cases import Meaning
from fuzz.tvm.scripts.signature import CannotFeed
from generators.inputs import MADE_EXTENT, MAX_ELEMENTS
from oracles.simulator.faults import Fault, OutOfSteps
from triage.errors import BadInput

MADE = "made"
# For every symbol: more than a warp and a multiple of nothing. The others serve if that is refused.
_EXTENTS = (37, 64, MADE_EXTENT)
# Past this, only the last extent is tried.
_MOST_MADE = 2**16


class Flaws(NamedTuple):
    """Of a choice of inputs, the gravest first."""

    # Neither the reference nor, where there is none, the interpreter takes them.
    is_refused: bool
    is_faulted: bool
    # Elements that C leaves undefined, and those that are no number.
    undefined: int
    is_infinite: bool


class Choice(NamedTuple):
    arrays: list[np.ndarray]
    flaws: Flaws
    source: str
    # Those of its symbols, and the one that was used for each that was left open.
    sizes: dict[str, int]
    extent: int
    is_guess: bool = False


class Chooser:
    def __init__(
        self, meaning: Meaning, feed: FeedFile | None, declines: Callable[[list[np.ndarray]], bool]
    ) -> None:
        """`declines` says whether the program's own checks, which the interpreter skips, fail."""
        self._declines = declines
        self._meaning, self._signature = meaning, meaning.subject.signature
        imported, count = meaning.subject.past.imported, len(self._signature.parameters)
        weights = imported.weights if imported and len(imported.weights) <= count else ()
        self._weights = dict(enumerate(weights, count - len(weights)))
        self._feed, self._fed = feed, self._signature.fed(feed)
        self._is_interpreted = True
        if (fixed := self._signature.sizes(self._weights | self._fed)) is None:
            raise BadInput(f"{self._source(self._fed)} gives one symbolic extent two sizes.")
        # The sizes that the feed gives its symbols.
        self.fixed = fixed

    def choices(self, dims: Mapping[str, tuple[int, ...]]) -> Iterator[Choice]:
        """Raises `CannotFeed`."""
        signature, fixed = self._signature, self.fixed
        asked = {name: dims[name] for name in signature.dimensions if name in dims}
        for name, sizes in asked.items():
            if beyond := [n for n in sizes if n != signature.within_bounds(name, n)]:
                raise BadInput(f"--dim {name}={beyond[0]} is beyond the bound that is declared.")
        # The feed has its own sizes for these.
        is_apart = bool(fixed.keys() & asked)
        if is_apart:
            yield from self._at(self._fed, fixed)
        for chosen in itertools.product(*asked.values()):
            known = dict(zip(asked, chosen, strict=True))
            yield from self._at({}, known) if is_apart else self._at(self._fed, fixed | known)

    def _at(self, fed: dict[int, np.ndarray], known: dict[str, int]) -> Iterator[Choice]:
        """With the other symbols at an odd size, then all at 1, then each at 1."""
        signature, tried = self._signature, list[Choice]()
        shapes = {extent: signature.shapes(known, extent) for extent in _EXTENTS}
        if (largest := _largest(shapes[MADE_EXTENT])) > MAX_ELEMENTS:
            raise CannotFeed(f"an input has {largest} elements; the limit is {MAX_ELEMENTS}")
        is_open = shapes[_EXTENTS[0]] != shapes[MADE_EXTENT]
        for extent in _EXTENTS if is_open else _EXTENTS[:1]:
            if not is_open or extent == MADE_EXTENT or _largest(shapes[extent]) <= _MOST_MADE:
                tried.append(self._best(fed, known, extent))
                if self._suits(tried[-1], fed):
                    break
        first = tried[-1] if self._suits(tried[-1], fed) else tried[0]
        yield first
        free = [name for name in signature.symbols if name not in known]
        seen = [shapes[first.extent]]
        for ones, extent in [({}, 1), *(({name: 1}, first.extent) for name in free)]:
            sizes = known | {name: signature.within_bounds(name, 1) for name in ones}
            small = signature.shapes(sizes, extent)
            is_emptied = any(
                0 in new and 0 not in old for new, old in zip(small, seen[0], strict=True)
            )
            if small in seen or is_emptied:
                continue
            seen.append(small)
            if self._suits(choice := self._best(fed, sizes, extent), fed):
                yield choice
            elif first.flaws.is_refused and not first.flaws.is_faulted:
                yield choice._replace(is_guess=True)

    def _suits(self, choice: Choice, fed: dict[int, np.ndarray]) -> bool:
        """A fault is the kernel's own, unless our indices or unlike sizes may have caused it."""
        signature = self._signature
        if not choice.flaws.is_faulted:
            return not choice.flaws.is_refused
        made = (p for n, p in enumerate(signature.parameters) if n not in fed | self._weights)
        has_indices = any(
            p.is_integer and p.kind != "shape" and p.name not in signature.symbols for p in made
        )
        is_declined = choice.flaws.is_refused and self._meaning.has_reference
        return not (has_indices or is_declined or len({*choice.sizes.values()}) > 1)

    def _best(self, fed: dict[int, np.ndarray], known: dict[str, int], extent: int) -> Choice:
        """The first values that keep every index in range and every result a defined number."""
        signature, given = self._signature, self._weights | fed
        sizes = {s: known.get(s, signature.within_bounds(s, extent)) for s in signature.symbols}
        ranked, self._is_interpreted = list[Choice](), True
        for small in (False, True):
            for arrays in signature.made(given, known, extent, small=small):
                choice = Choice(arrays, self._flaws(arrays), self._source(fed), sizes, extent)
                if not any(choice.flaws) or len(given) == len(arrays):
                    return choice
                ranked.append(choice)
            best = min(ranked, key=lambda each: each.flaws)
            if best.flaws.is_refused or best.flaws.is_faulted:
                # Where nothing can tell, small integers are the likeliest to be valid indices.
                has_integers = any(array.dtype.kind in "iu" for array in best.arrays)
                return ranked[-2] if has_integers else best
            if not best.flaws.undefined:
                break
        return best

    def _flaws(self, arrays: list[np.ndarray]) -> Flaws:
        if self._declines(arrays):
            return Flaws(is_refused=True, is_faulted=False, undefined=0, is_infinite=False)
        meant = self._meaning.interpreted(arrays) if self._is_interpreted else OutOfSteps()
        self._is_interpreted = not isinstance(meant, OutOfSteps)
        values, outputs = (
            self._meaning.recorded(arrays),
            [] if isinstance(meant, Exception) else meant,
        )
        results = [t.array() for t in values.outputs] if values else [t.array for t in outputs]
        masks = [
            *(t.undefined for t in outputs),
            *(t.array() for t in (values.left_out if values else ())),
        ]
        return Flaws(
            is_refused=not values if self._meaning.has_reference else isinstance(meant, Exception),
            is_faulted=isinstance(meant, Fault),
            undefined=sum(map(np.count_nonzero, masks)),
            is_infinite=not all(np.isfinite(each.astype("float64")).all() for each in results),
        )

    def _source(self, fed: dict[int, np.ndarray]) -> str:
        return str(self._feed.path) if fed and self._feed else MADE


def _largest(shapes: list[list[int]]) -> int:
    return max(map(math.prod, shapes), default=0)
