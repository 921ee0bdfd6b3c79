"""What one interpretation of a module shares: its rules, its budget and what went wrong."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from generators import dtypes
from generators.arithmetic import Arithmetic
from oracles.interpreter.ir import Functions
from oracles.interpreter.values import BINARY, DIVISIONS, Type
from oracles.simulator.faults import Fault, Kind, OutOfSteps, Unmodelled

# In statements run, each counted once more for so many lanes. It comes to about ten seconds.
BUDGET, _LANES_PER_STEP = 250_000, 1000
# After the first, threads no longer reduce into one element by themselves. After the second, they
# no longer wait for each other without a barrier. After the third, an index includes its buffer's
# offset, whether or not the buffer still states one.
MILESTONES = REDUCTIONS_LOWERED, BARRIERS_PLACED, FLATTENED = (
    "LowerCrossThreadReduction",
    "ThreadSync",
    "FlattenBuffer",
)


def steps_for(lanes: int) -> int:
    return 1 + lanes // _LANES_PER_STEP


class Semantics:
    """What the IR means. A quirk is a subclass that departs from it."""

    # For Relax's operators.
    arithmetic = Arithmetic()

    def function(
        self, name: str, of: Type, usual: Callable[..., np.ndarray]
    ) -> Callable[..., np.ndarray]:
        """What a binary node or a mathematical call computes, by its tag or its name in C."""
        return usual

    def result(self, array: np.ndarray, constants: Sequence[float]) -> np.ndarray:
        """Of a Relax operator, which has these scalars among its operands and attributes."""
        return array

    def undefined(self, name: str, of: Type, *operands: np.ndarray) -> np.ndarray | None:
        """Where a binary node or a cast, which computes in this type, has no one result."""
        return None


def _overflows(name: str, of: Type, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    limit = 2 ** (of.bits - 1)
    is_near = np.asarray(np.abs(BINARY[name](a.astype(float), b.astype(float))) >= limit / 2)
    if not is_near.any():
        return is_near
    # A float cannot tell the edge of int64 from what lies beyond it.
    exact = BINARY[name](a.astype(object), b.astype(object))
    return np.asarray((exact < -limit) | (exact >= limit), bool)


class Defined(Semantics):
    """For a reference, which must say nothing of what C leaves undefined."""

    def undefined(self, name: str, of: Type, *operands: np.ndarray) -> np.ndarray | None:
        if name == "Cast" and of.name in dtypes.FLOAT8:
            # TVM does not say whether it saturates.
            return np.asarray(np.abs(operands[0].astype(float)) > dtypes.limits(of.name)[1])
        if of.numpy.kind not in "iu":
            return None
        least, last = dtypes.limits(of.name)[0], operands[-1]
        if name == "Cast" and dtypes.is_float(last.dtype.name):
            return dtypes.is_beyond(last, of.name)
        if name in ("LShift", "RShift"):
            return np.asarray((last < 0) | (last >= of.bits))
        # C computes narrower ones in `int`.
        if of.name not in ("int32", "int64"):
            return None
        if name in ("Add", "Sub", "Mul"):
            return _overflows(name, of, operands[0], last)
        return np.asarray((operands[0] == least) & (last == -1)) if name in DIVISIONS else None


class NoOverflow(Defined):
    """TVM assumes that index arithmetic never overflows, so a drawn program must not."""

    def function(
        self, name: str, of: Type, usual: Callable[..., np.ndarray]
    ) -> Callable[..., np.ndarray]:
        def checked(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            if _overflows(name, of, a, b).any():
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
    # Whether a kernel has had a thread axis of extent 0.
    has_empty_launch: bool = False
    # The float types that a tensor or a cast has had.
    floats: set[str] = field(default_factory=set)
    steps_left: int = BUDGET
    # With the work on whole tensors, which is too quick to be worth a limit.
    steps_taken: int = 0

    def fault(self, kind: Kind, what: str, function: str, detail: str = "") -> None:
        self.faults.setdefault(what, Fault(kind, what, function, detail=detail))

    def note_work(self, lanes: int) -> int:
        self.steps_taken += (steps := steps_for(lanes))
        return steps

    def spend(self, lanes: int) -> None:
        self.steps_left -= self.note_work(lanes)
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
