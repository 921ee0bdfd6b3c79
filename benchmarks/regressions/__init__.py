"""Slips that a TVM contributor could make, each with its step and two cases that show it."""

import textwrap

from benchmarks.regressions import (
    code_generation,
    dlight,
    importer,
    legalisation,
    relax_passes,
    tir_passes,
)
from oracles.outcome import Patch

REGRESSIONS = {
    regression.name: regression
    for module in (importer, legalisation, relax_passes, dlight, tir_passes, code_generation)
    for regression in module.REGRESSIONS
}

# Silent, common enough for a run to meet, and too narrow to hide one another.
CAMPAIGN = (
    "min-imported-as-max",
    "scatter-reduction-dropped",
    "argmax-takes-last",
    "flip-negative-axis",
    "fused-arguments-swapped",
    "gemv-tail-unguarded",
    "reduction-partial-sums-in-half",
    "floor-division-truncates",
    "init-on-first-axis",
    "trunc-printed-as-floor",
)


def joined(names):
    """One patch that plants them all. Each goes in a function, which keeps its names apart."""
    parts = (
        f"def plant():\n{textwrap.indent(REGRESSIONS[name].source, '    ')}\n\nplant()\n"
        for name in names
    )
    return Patch(name="change.py", source="\n\n".join(parts))
