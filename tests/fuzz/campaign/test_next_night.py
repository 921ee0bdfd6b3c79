"""A run on a TVM that has moved: its families' proofs, and what has changed since last night."""

import json

import pytest

from fuzz.campaign import since
from fuzz.campaign.folder import RunFolder
from fuzz.sandbox.pool import OneSandbox
from oracles.outcome import Setup
from tests.changed_tvm import REPAIRED_SHRINK, copy_of_tvm
from tests.commands import tvm_fuzz
from tests.support import json_lines
from triage.corpus.store import Corpus
from triage.reports.since import since_tables

pytestmark = pytest.mark.slow

LEGALISATION = "tvm/relax/transform/legalize_ops/common.py"
CRASHING = """

def register_legalize(op_name, legal_func=None, usual=register_legalize):
    return usual(op_name, (lambda bb, call: {{}}["lost"]) if op_name == "relax.{}" else legal_func)
"""


def night(tmp_path, *options):
    usual = "--jobs", 1, "--seed", 1, "--against", "none", "--device", "sim", "--json"
    done = tvm_fuzz("run", *usual, *options, cwd=tmp_path)
    return done, json_lines(done.stdout)


def test_a_family_that_needs_what_has_moved_is_named_and_left_out(tmp_path):
    site = copy_of_tvm(
        tmp_path / "site", {"tvm/sym/__init__.py": "\ndel Analyzer.constraint_scope\n"}
    )
    families = "--family", "indices", "--family", "target-attrs"
    done, [summary] = night(tmp_path, "--tvm", site, *families, "--cases", 2, "--no-reduce")
    assert summary["left_out"] == {"indices": "this TVM has no `constraint_scope`"}
    assert (done.returncode, [*summary["families"]]) == (3, ["target-attrs"])


def test_it_says_what_is_broken_mended_and_no_longer_needed(tmp_path, sandbox):
    old = copy_of_tvm(tmp_path / "old", {LEGALISATION: CRASHING.format("floor")})
    new = copy_of_tvm(tmp_path / "new", {LEGALISATION: CRASHING.format("ceil")} | REPAIRED_SHRINK)
    aim = "--op", "floor", "--op", "ceil", "--family", "graph", "--tvm", old, "--cases", 6
    _, [first] = night(tmp_path, *aim, "--out", "runs/first")
    previous, setup = RunFolder(tmp_path / "runs/first"), Setup(tvm=str(new), fixes=False)
    now = previous.settings().but(setup=setup, environment=sandbox.environment(setup))
    corpus, fixes = Corpus(tmp_path / "corpus"), ["shrink_of_integers", "empty_loops"]

    found = since.compared(previous, now, corpus, OneSandbox(sandbox), fixes)
    assert found.broken
    assert all("KeyError" in row.title for row in found.broken)
    assert len([*(tmp_path / "corpus/.pending").iterdir()]) == len(found.broken)
    assert [row.id for row in found.mended] == [
        row["id"] for row in first["findings"] if row["new"]
    ]
    assert found.unneeded_fixes == found.newly_unneeded == ("shrink_of_integers",)
    assert all(table.rows for table in since_tables(found).values())


def test_the_first_night_has_no_previous_run_and_the_second_finds_it(tmp_path):
    options = "--family", "target-attrs", "--cases", 1, "--previous", "runs"
    assert "is not a folder" in night(tmp_path, *options)[0].stderr
    (tmp_path / "runs").mkdir()
    assert "since" not in night(tmp_path, *options, "--out", "runs/a")[1][0]
    done, [summary] = night(tmp_path, *options, "--out", "runs/b")
    started = json.loads((tmp_path / "runs/a/run.json").read_text())["started"]
    assert (done.returncode, summary["since"]["started"]) == (0, started)
    assert "TVM has not changed" in (tmp_path / "runs/b/summary.md").read_text()
