"""compute-sanitizer's reports, and the process that it is given to watch."""

import os
from types import SimpleNamespace

import pytest

from fuzz.sandbox import sanitizer
from generators.families import draw_case
from oracles.outcome import Setup
from tests.support import PASSES
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

PASS = PASSES.but(launches=1)
HEAD = "========= COMPUTE-SANITIZER\n========= "


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ("ERROR SUMMARY: 0 errors", "pass"),
        ("RACECHECK SUMMARY: 2 hazards displayed (0 errors, 2 warnings)", "harness-error"),
        ("RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)", "pass"),
        ("Warning: Race reported between Write access at k+0x90", "race: shared-memory race"),
        ("WARNING: Race reported between Read access at k+0x90", "race: shared-memory race"),
        ("Invalid __shared__ write of size 4 bytes", "memory: invalid access"),
        ("Uninitialized __global__ memory read of size 4 bytes", "memory: uninitialised access"),
        ("Error: Race reported between Write access at k+0x90", "race: shared-memory race"),
        ("Barrier error detected. Divergent thread(s) in block", "race: barrier error"),
        ("Error: Device not supported\n========= ERROR SUMMARY: 1 error", "harness-error"),
        (
            "Error: Target application terminated before first instrumented API call",
            "harness-error",
        ),
        ("", "harness-error"),
    ],
)
def test_only_a_report_of_a_fault_is_a_finding(log, verdict):
    assert str(sanitizer.with_report(PASS, "memcheck", HEAD + log)).startswith(verdict)


@pytest.mark.slow
def test_the_case_runs_in_the_process_that_the_tool_starts(pretend, tmp_path, monkeypatch):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(
        '#!/bin/sh\nlog=$4; shift 8; "$@" || exit\necho "ERROR SUMMARY: 0 errors" >"$log"\n'
    )
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    entry = SimpleNamespace(
        case=draw_case(("matvec",), 1, 0, 1)[1],
        evidence=Corpus(SHIPPED).get("33b714").evidence,
    )
    outcome = sanitizer.sanitized(entry, PASS, Setup(device="gpu", fixes=False), pretend)
    assert outcome == PASS.but(sanitizer="racecheck: no errors")


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ("--device sim", 2, "needs a GPU"),
        ("--device gpu", 3, "needs compute-sanitizer"),
        ("--update", 2, "not both"),
    ],
)
def test_sanitize_says_what_it_lacks(pretend, tvm_fuzz, options, status, said):
    done = tvm_fuzz(pretend | {"PATH": ""}, "replay", "--sanitize", *options.split())
    assert done.returncode == status
    assert said in done.stderr


def test_no_tool_is_run_on_a_fault_that_none_can_see():
    entry = Corpus(SHIPPED).get("621541")
    outcome = sanitizer.sanitized(entry, PASS, Setup(device="gpu"), {})
    assert outcome.sanitizer.startswith("only the simulator")
