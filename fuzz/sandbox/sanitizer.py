"""Runs a case under NVIDIA's compute-sanitizer, which sees faults that a GPU hides."""

import os
import pickle
import re
import shutil
import subprocess
import sys

from fuzz.sandbox.messages import Start
from fuzz.scratch import Scratch
from fuzz.tvm.releases import overlay_for
from oracles.outcome import Outcome, Setup, Symptom
from oracles.verdicts import Kind
from triage.classify.visibility import Visibility, visibility
from triage.corpus.entry import Entry
from triage.errors import BadInput, BrokenEnvironment, last_line

# How each tool's report begins. A race within a warp is only a warning, but CUDA forbids it.
_REPORTS: dict[str, tuple[Kind, str]] = {
    r"Invalid __\w+__ |Out-of-range |Host API memory access error": ("memory", "invalid access"),
    r"Uninitialized |Host API uninitialized ": ("memory", "uninitialised access"),
    r"(?i:error|warning): Race reported": ("race", "shared-memory race"),
    r"Barrier error": ("race", "barrier error"),
}
_CLEAN = r"SUMMARY: 0 (errors|hazards)"


def executable() -> str | None:
    return shutil.which("compute-sanitizer")


def require(setup: Setup) -> None:
    if setup.is_simulated:
        raise BadInput("--sanitize needs a GPU. The simulator makes the same checks on every run.")
    if executable() is None:
        raise BrokenEnvironment(
            "--sanitize needs compute-sanitizer on PATH. It comes with the CUDA 13 toolkit."
        )


def sanitized(entry: Entry, outcome: Outcome, setup: Setup, variables: dict[str, str]) -> Outcome:
    """The entry's `outcome` on a GPU, with what the sanitizer adds. `variables` pick the card."""
    if not outcome.launches:
        return outcome
    tool, remark = visibility(entry.evidence) or Visibility("memcheck")
    if not tool:
        return outcome.but(sanitizer=f"only the simulator is known to show it. {remark}".strip())
    return with_report(outcome, tool, _log(entry, tool, setup, variables))


def first_report(log: str) -> tuple[str, Symptom] | None:
    for line in _lines(log):
        for pattern, (kind, what) in _REPORTS.items():
            if re.match(pattern, line):
                return line, Symptom(kind=kind, stage="run", message=what, silent=True)
    return None


def _lines(log: str) -> list[str]:
    return [line.lstrip("= ") for line in log.splitlines()]


def with_report(outcome: Outcome, tool: str, log: str) -> Outcome:
    if report := first_report(log):
        line, symptom = report
        if outcome.verdict != "finding":
            outcome = outcome.but(verdict="finding", symptom=symptom, message=line)
        return outcome.but(sanitizer=f"{tool}: {line}")
    if re.search(_CLEAN, log):
        return outcome.but(sanitizer=f"{tool}: no errors")
    lines = _lines(log)
    why = next((line for line in lines if line and line != "COMPUTE-SANITIZER"), "no report")
    if outcome.verdict == "pass":
        outcome = outcome.but(verdict="harness-error", message=f"compute-sanitizer failed: {why}")
    return outcome.but(sanitizer=f"{tool} could not tell: {why}")


def _log(entry: Entry, tool: str, setup: Setup, variables: dict[str, str]) -> str:
    overlay = overlay_for(setup.tvm)
    with Scratch() as workdir:
        start = Start(setup.device, str(workdir), overlay.folder, instrumented=True)
        log = workdir / "sanitizer.log"
        log.touch()
        command = [
            *(executable() or "", "--tool", tool, "--log-file", str(log)),
            *("--report-api-errors", "no", "--print-limit", "10"),
            *(sys.executable, "-P", "-m", "fuzz.sandbox.sanitizer_child"),
        ]
        done = subprocess.run(
            command,
            input=pickle.dumps((start, entry.case, setup)),
            env=os.environ | variables | overlay.variables | {"TMPDIR": str(workdir)},
            capture_output=True,
            check=False,
        )
        text = log.read_text(errors="replace")
    # A run that died early has no errors either.
    if done.returncode and (not text or re.search(_CLEAN, text)):
        last = last_line(done.stderr.decode(errors="replace"))
        return f"the run ended with status {done.returncode}: {last}"
    return text
