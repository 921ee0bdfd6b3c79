import pytest

from tests.commands import tvm_fuzz_apart
from tests.support import json_lines

pytestmark = pytest.mark.slow


def test_a_run_records_what_it_reaches(tmp_path):
    options = "--reach", "--no-reduce", "--jobs", 1, "--seed", 1, "--cases", 3, "--out", "run"
    tvm_fuzz_apart("run", "--pass", "ExpandMatmulOfSum", *options, cwd=tmp_path)
    journal = json_lines((tmp_path / "run/journal.jsonl").read_text())
    reached = {part for line in journal for part in line.get("reached", ())}
    assert {"pass ExpandMatmulOfSum", "operator relax.matmul"} <= reached
    # It runs on every module, and has nothing to do on these.
    assert "pass DispatchSortScan" not in reached
    called = sum(part.startswith("c++ ") for part in reached)
    assert 3_000 < called < 12_000
