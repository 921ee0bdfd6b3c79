import json

from fuzz.campaign.backlog import Backlog, Failure
from oracles.outcome import Setup
from tests.support import ROOT


def test_a_failure_that_format_1_left_waiting_is_taken_up_once(tmp_path):
    path = min((ROOT / "tests/stored/format-1/corpus").glob("*/entry.json"))
    entry = json.loads(path.read_text())
    old = {"case": entry["case"], "outcome": entry["evidence"], "setup": entry["found_with"]}
    (tmp_path / ".pending").mkdir()
    (tmp_path / ".pending/0123456789abcdef.json").write_text(json.dumps(old))

    backlog = Backlog(tmp_path)
    failures, problems = backlog.load(Setup())
    [failure] = failures.values()
    assert (failure, problems) == (Failure.model_validate(old), [])
    backlog.save(failure)
    assert len(list(tmp_path.glob(".pending/*"))) == 1
    backlog.discard(failure)
    assert not list(tmp_path.glob(".pending/*"))
