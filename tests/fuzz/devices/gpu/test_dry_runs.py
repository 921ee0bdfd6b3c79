"""A card cannot launch without running, so the simulator checks the large sizes."""

import pytest

from oracles.outcome import Setup
from tests.support import chain, tensor

GPU = Setup(device="gpu", fixes=False)


@pytest.mark.parametrize(("rows", "verdict"), [(65535, "pass"), (65536, "finding")])
def test_launch_limits_are_checked_beside_a_card(sandbox, rows, verdict):
    case = chain(
        tensor((3, 4)).but(symbols=("n", None)), ("cumsum", {"axis": 1, "exclusive": False})
    )
    outcome = sandbox.judge(case.but(dry_runs=({"n": rows},)), GPU)
    assert outcome.verdict == verdict, outcome.message
    assert outcome.message.endswith(f"n={rows}")
