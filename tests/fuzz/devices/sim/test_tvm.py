"""The driver stand-in and the NVRTC wrapper under real TVM, in processes of their own."""

import json
import re
import signal
from pathlib import Path
from typing import Any

import pytest

from tests.commands import NO_TORCH, python

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scenarios")]


@pytest.fixture(scope="module")
def report(tmp_path_factory: pytest.TempPathFactory) -> Any:
    workdir = tmp_path_factory.mktemp("work")
    (workdir / "file").touch()
    # The cache cannot be made under a file, so the driver is built in the work folder.
    script = Path(__file__).with_name("tvm_scenarios.py")
    done = python(script, workdir, PYTHONPATH=NO_TORCH, XDG_CACHE_HOME=str(workdir / "file"))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", ["negative", "softmax", "matmul", "sort", "cumsum", "torn header"])
def test_operators_match_numpy(report: Any, name: str) -> None:
    assert report[name].get("right"), report[name]
    assert report[name]["launches"] > 0


def test_a_fault_reaches_tvm_and_names_the_line_of_its_source(report: Any) -> None:
    fault = report["overrun"]["fault"]
    assert fault["what"] == "global read out of bounds"
    assert fault["address"] in report["overrun"]["raised"]
    assert "x_ptr[" in report["overrun"]["source"][fault["line"] - 1]


def test_a_refusal_names_the_line_of_the_source(report: Any) -> None:
    line = next(i for i, text in enumerate(report["refused"]["source"], 1) if "nonsense" in text)
    assert f"tvm_kernels.cu({line}): error" in report["refused"]["refusal"]


def test_the_limits_of_ptxas_hold(report: Any) -> None:
    assert re.fullmatch(
        r"ptxas error .* too much shared data.*\n", report["over a limit"]["refusal"]
    )


def test_a_header_that_cannot_be_saved_is_done_without(report: Any) -> None:
    assert report["full disk"] == 0


def test_a_missing_header_is_not_a_refusal(report: Any) -> None:
    assert "absent.h" in report["missing header"]["raised"]
    assert report["missing header"]["refusal"] is None


def test_the_device(report: Any) -> None:
    assert report["version"] == "8.6"
    assert report["forked"] == 0
    assert report["followed"] == -signal.SIGSEGV


def test_workspaces_are_fresh_and_exact(report: Any) -> None:
    fresh, past_the_end = report["workspace"]
    assert "never written" in fresh
    assert "byte 8 of a 8-byte" in past_the_end


def test_a_plain_script(tmp_path: Path) -> None:
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, tvm\n"
        "print(tvm.cuda().compute_version)\n"
        "kept = tvm.runtime.empty((3,), 'int32', tvm.cuda())\n"
        "try: kept.numpy()\n"
        "except RuntimeError as error: print(error)\n"
        "sys.exit(int(sys.argv[1]))\n"
    )
    done = python("-m", "fuzz.devices.sim", script, "7", TVM_FUZZ_ARCH="sm_75")
    assert done.returncode == 7, done.stderr
    assert done.stdout.startswith("7.5")
    assert "uninitialised data reaches an output" in done.stdout


def test_no_c_compiler(tmp_path: Path) -> None:
    environment = {"CC": str(tmp_path / "absent"), "XDG_CACHE_HOME": str(tmp_path)}
    done = python("-m", "fuzz.devices.sim", __file__, **environment)
    assert done.returncode == 3
    assert "needs a C compiler" in done.stderr
