import pytest

from benchmarks.family_bugs import FAMILY_BUGS
from benchmarks.planted_bugs import failing_cases
from generators.family_rows import CORE_FAMILIES, FAMILIES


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


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in CORE_FAMILIES])
def test_each_wider_family_finds_a_bug_in_its_own_part_of_tvm(sandbox, family):
    if family == "torch":
        pytest.importorskip("torch")
    [name] = (name for name, (owner, _) in FAMILY_BUGS.items() if owner == family)
    found = failing_cases(sandbox, name, seed=1, limit=200)
    assert any(outcome.symptom.silent for _, _, outcome, _ in found)
