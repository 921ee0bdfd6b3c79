"""What one interpretation of a module shares: its rules, its budget and what went wrong."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from oracles.interpreter.ir import Functions
from oracles.interpreter.values import Type
from oracles.simulator.faults import Fault, Kind, OutOfSteps, Unmodelled

# In statements run, each counted once more for so many lanes. It comes to about ten seconds.
_BUDGET, _LANES_PER_STEP = 250_000, 1000
# After the first, threads no longer reduce into one element by themselves. After the second, they
# no longer wait for each other without a barrier.
MILESTONES = REDUCTIONS_LOWERED, BARRIERS_PLACED = "LowerCrossThreadReduction", "ThreadSync"


class Semantics:
    """What the IR means. A quirk is a subclass that departs from it."""

    def constant(self, value: float, dtype: str) -> float:
        return value

    def computes_in(self, declared: Type) -> Type:
        return declared

    def function(
        self, name: str, of: Type, usual: Callable[..., np.ndarray]
    ) -> Callable[..., np.ndarray]:
        """What a binary node or a mathematical call computes, by its tag or its name in C."""
        return usual

    def result(self, array: np.ndarray, constants: Sequence[float]) -> np.ndarray:
        """Of a Relax operator, which has these scalars among its operands and attributes."""
        return array


class NoOverflow(Semantics):
    """TVM assumes that index arithmetic never overflows, so a drawn program must not."""

    def function(
        self, name: str, of: Type, usual: Callable[..., np.ndarray]
    ) -> Callable[..., np.ndarray]:
        def checked(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            if (np.abs(usual(a.astype(float), b.astype(float))) >= 2 ** (of.bits - 1)).any():
                raise Unmodelled("signed overflow")
            return usual(a, b)

        return checked if name in ("Add", "Sub", "Mul") and of.name.startswith("int") else usual


@dataclass
class Machine:
    functions: Functions
    # The functions that have had their turn to be scheduled: the host must not do their work.
    scheduled: Container[str] = ()
    # Those of `MILESTONES` that have run.
    passed: Container[str] = ()
    # Half way through a schedule, a loop that is bound to threads is still just a loop.
    has_threads: bool = True
    # That takes 24 bytes for each byte of a tensor, so it is done only where it is the question.
    sees_global_races: bool = False
    semantics: Semantics = field(default_factory=Semantics)
    # The first of each class. Interpretation goes on past them.
    faults: dict[str, Fault] = field(default_factory=dict)
    # For each kernel that has run: the extent of each thread axis, and any `shared` bytes.
    launches: list[dict[str, int]] = field(default_factory=list)
    steps_left: int = _BUDGET

    @property
    def has_empty_launch(self) -> bool:
        return any(0 in extents.values() for extents in self.launches)

    def fault(self, kind: Kind, what: str, function: str, detail: str = "") -> None:
        self.faults.setdefault(what, Fault(kind, what, function, detail=detail))

    def spend(self, lanes: int) -> None:
        self.steps_left -= 1 + lanes // _LANES_PER_STEP
        if self.steps_left < 0:
            raise OutOfSteps("it takes too many steps")

    def turns(self, loop: range) -> Iterator[int]:
        """Gives up early if even turns as cheap as the cheapest so far would take too long."""
        cheapest = self.steps_left
        for done, n in enumerate(loop):
            if done > 1 and cheapest * (len(loop) - done) > self.steps_left:
                raise OutOfSteps("it takes too many steps")
            before = self.steps_left
            yield n
            cheapest = min(cheapest, before - self.steps_left)
