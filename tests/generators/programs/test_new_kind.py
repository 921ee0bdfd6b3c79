"""A new kind of program is one module and one row."""

import json
import os
import shutil
from pathlib import Path

import pytest

from benchmarks.bugs import in_cuda
from tests.commands import tvm_fuzz_apart
from tests.support import ROOT, json_lines

ROW = 'from generators.programs.toy import Toy\nKINDS["toy"] = Toy\n'


@pytest.mark.slow
def test_a_toy_kind_is_run_reduced_stored_and_replayed(tmp_path):
    programs = shutil.copytree(ROOT / "generators", tmp_path / "site/generators") / "programs"
    shutil.copy(Path(__file__).with_name("toy.py"), programs)
    with (programs / "__init__.py").open("a") as table:
        table.write(ROW)
    case = {
        "program": {"type": "toy", "addends": [1, 77, 3]},
        "inputs": [{"name": "x", "shape": [2], "dtype": "int32", "data": {"mode": "whole"}}],
        "build": {"pipeline": "unfused"},
    }
    (tmp_path / "toy.json").write_text(json.dumps(case))
    (tmp_path / "bug.py").write_text(in_cuda(r"\+ 77\b", "'+ 78'"))

    def line(*arguments):
        environment = os.environ | {"PYTHONPATH": f"{tmp_path}/site:{os.environ['PYTHONPATH']}"}
        return json_lines(
            tvm_fuzz_apart(*arguments, "--json", cwd=tmp_path, env=environment).stdout
        )[0]

    finding = line("check", "toy.json", "--patch", "bug.py", "--save")
    assert (finding["baseline"], finding["judged_by"]) == ("pass", ["numpy"])
    assert finding["signature"] == "wrong-result: wrong values [code generation; made by bug.py]"
    stored = line("show", finding["id"])["case"]
    assert (stored["program"]["addends"], stored["inputs"][0]["shape"]) == ([77], [])
    assert (tmp_path / "corpus" / finding["id"] / "repro.py").exists()
    replayed = line("replay", finding["id"], "--patch", "bug.py")
    assert (replayed["verdict"], replayed["as_expected"]) == ("finding", True)
