import pytest

from benchmarks.planted_bugs import failing_cases


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("dropped-barrier", {"race", "memory"}),
        ("wrong-shuffle-offset", {"wrong-result", "memory"}),
        ("guard-off-by-one", {"memory"}),
        ("gemv-needs-shared-limit", {"crash"}),
        ("verify-memory-needs-target", {"crash"}),
        ("dlight-ignores-own-target", {"wrong-result", "crash"}),
    ],
)
def test_its_family_finds_a_planted_bug(sandbox, name, kinds):
    _, _, outcome, _ = next(failing_cases(sandbox, name, seed=1, limit=200))
    assert outcome.symptom.kind in kinds
