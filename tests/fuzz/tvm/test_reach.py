import re
import subprocess
import sys

import pytest

from tests.commands import tvm_fuzz_apart
from tests.support import ROOT, json_lines

pytestmark = pytest.mark.slow


def test_a_run_records_what_it_reaches_and_the_table_counts_it(tmp_path):
    options = "--reach", "--no-reduce", "--jobs", 1, "--seed", 1, "--cases", 3, "--out", "run"
    tvm_fuzz_apart("run", "--pass", "ExpandMatmulOfSum", *options, cwd=tmp_path)
    journal = json_lines((tmp_path / "run/journal.jsonl").read_text())
    reached = {part for line in journal for part in line.get("reached", ())}
    assert {"pass ExpandMatmulOfSum", "operator relax.matmul"} <= reached
    # It runs on every module, and has nothing to do on these.
    assert "pass DispatchSortScan" not in reached
    called = sum(part.startswith("c++ ") for part in reached)
    assert 3_000 < called < 12_000

    command = [sys.executable, "-m", "benchmarks.reach", tmp_path / "run"]
    page = subprocess.check_output(command, cwd=ROOT, text=True)
    assert f"**{called:,} of the" in page
    assert re.search(r"\| ONNX converters \| 0 \| 1\d\d \|", page)
    assert "`DispatchSortScan`" in page
