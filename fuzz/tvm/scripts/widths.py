"""Works out a program's widths while its reference is at hand, where they cannot be had later."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fuzz.tvm.meaning import forms_of
from generators import dtypes
from generators.case import Case, Feed
from generators.inputs import Input
from generators.programs.module import Module, Recorded
from oracles.compare import compare
from oracles.reference import bounded
from oracles.reference.by_meaning import centre_of
from oracles.reference.tolerance import QUICK, Effort
from oracles.reference.widths import module_bounds

_EFFORT = Effort(8, 0)


def with_widths(
    case: Case[Module],
    stored: Any,
    original: Any,
    ask: Callable[[Sequence[np.ndarray]], Recorded | None],
) -> Case[Module]:
    """`stored` is the module in the case's text, and `ask` gives the reference other inputs."""
    values, [feed], roundoff = case.program.recorded, case.feeds(), bounded.roundoff_of(case)
    if values is None or not any(dtypes.is_float(each.dtype) for each in values.outputs):
        return case
    own = module_bounds(forms_of(stored), case, feed, QUICK, roundoff)
    # Otherwise they differ by the reference's own rounding, or by a bug.
    if own is not None and not compare(own, [each.array() for each in values.outputs]):
        return case

    def rerun(other: Feed) -> list[np.ndarray] | None:
        again = ask([*other.values()])
        return [each.array() for each in again.outputs] if again else None

    centre, forms = centre_of(values), () if own or stored is original else forms_of(original)
    expected = module_bounds(forms, case, feed, _EFFORT, roundoff)
    if [each.nominal.shape for each in expected or ()] != [each.nominal.shape for each in centre]:
        expected = bounded.unfollowed(bounded.Said((), centre, roundoff, rerun), feed)
    widths = tuple(Input.of("width", each.stored_width) for each in expected or ())
    return case.edited(recorded=values.but(widths=widths))
