"""Judges a program that has no other reference by what TVM's llvm target makes of it."""

from collections.abc import Sequence

import numpy as np

from generators.case import Case, Feed
from oracles.compare import Expected
from oracles.reference import bounded
from oracles.reference.oracle import Aids, Judgement


def judge(case: Case, feed: Feed, outputs: Sequence[np.ndarray], aids: Aids) -> Judgement:
    reference = aids.run_on_llvm(feed)
    if isinstance(reference, str):
        why = f"llvm, which takes no kernel that binds threads, cannot run it ({reference})"
        return Judgement(doubt=f"its values were not compared: {why}")

    def rerun(other: Feed) -> list[np.ndarray] | None:
        return None if isinstance(again := aids.run_on_llvm(other), str) else again

    centre, roundoff = [*map(Expected.of, reference)], bounded.roundoff_of(case)
    return bounded.judge(bounded.Said(["llvm"], centre, roundoff, rerun), feed, outputs, aids)
