"""Judges a program that has no other reference by what TVM's llvm target makes of it."""

from collections.abc import Sequence

import numpy as np

from generators.case import Case, Feed
from oracles.reference.fixed_tolerance import within_tolerance
from oracles.reference.oracle import Aids, Judgement, conclude


def judge(case: Case, feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    reference = aids.run_on_llvm(feed)
    if isinstance(reference, str):
        why = f"llvm, which takes no kernel that binds threads, cannot run it ({reference})"
        return Judgement(doubt=f"its values were not compared: {why}")
    expected = [within_tolerance(array) for array in reference]
    return conclude(["llvm"], expected, outputs, lambda: expected)
