"""What a witness is shown of a failure."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from generators.case import Case
from oracles.interpreter.ir import Functions, Node
from oracles.outcome import Outcome
from triage.blame.steps import Primitive, Snapshot, Step


class Scene(NamedTuple):
    case: Case
    failure: Outcome
    # The first bad step, and the quirk that predicts the wrong output, if one does.
    step: Step
    quirk: str
    # The mirrored IR that enters that step or, in a case's own schedule, its bad primitive. Where
    # the step is the first, it is what that leaves. Where it is unknown, or follows the passes, it
    # is the last IR.
    before: Functions
    # The module after each step.
    snapshots: Sequence[Snapshot]
    cuda: str
    # What the step, or that primitive, leaves. Empty if it did not return.
    after: Functions = {}  # noqa: RUF012
    # Those of the schedule or the dlight rule. If `step.part` names one, it is the last here.
    primitives: Sequence[Primitive] = ()

    def nodes(self, *tags: str) -> Iterator[Node]:
        """Those of these types that enter the step."""
        return nodes_in(self.before.values(), *tags)


def nodes_in(roots: Iterable[Node], *tags: str) -> Iterator[Node]:
    return (node for root in roots for node in _walked(root) if node.tag in tags)


# Dozens of witnesses search the same functions.
@functools.lru_cache(64)
def _walked(root: Node) -> tuple[Node, ...]:
    return tuple(root.walk())
