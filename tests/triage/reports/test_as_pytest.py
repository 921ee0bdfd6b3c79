"""`report --pytest` gives a test that stands alone, and fails for the entry's reason."""

import ast
from pathlib import Path

import pytest

from tests.commands import python
from tests.commands import tvm_fuzz as command
from tests.triage.reports.samples import HOSTILE, hostile_entry
from triage.reports.as_pytest import pytest_source

SIMULATED = ["-m", "fuzz.devices.sim"]


def written(wanted, folder):
    command("report", wanted, "--pytest", "--out", "test_bug.py", cwd=folder)
    return folder / "test_bug.py"


def ran(path, how):
    return python(*how, path.name, "--tb=short", cwd=path.parent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wanted", "how", "error"),
    [
        ("98bcff", [], "Reshape expects"),
        ("5289fb", SIMULATED, "out of bounds"),
        ("e45e6c", [], "reduction length"),
        ("82bd11", [], "mismatch"),
        ("57904e", SIMULATED, "mismatch"),
    ],
)
def test_it_fails_today(wanted, how, error, tmp_path):
    done = ran(written(wanted, tmp_path), how)
    assert (done.returncode, "1 failed" in done.stdout) == (1, True), done.stdout + done.stderr
    assert error.lower() in done.stdout.lower()


@pytest.mark.slow
def test_it_passes_once_the_bug_is_mended(tmp_path):
    path = written("c3a972", tmp_path)
    assert "is undefined" in ran(path, []).stdout
    (tmp_path / "conftest.py").write_text("import fuzz.fixes.codegen.missing_half_function\n")
    done = ran(path, SIMULATED)
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr


@pytest.mark.parametrize("text", [HOSTILE, '"""\nimport os\n"""', "a\\", "\0\r\x0c\u2028", "\\N"])
def test_text_stays_text(text):
    def structure(text):
        entry = hostile_entry(text)
        # A script's text is code, and is quoted line by line.
        entry = entry.but(case=hostile_entry("word").case)
        return [type(node) for node in ast.walk(ast.parse(pytest_source(entry, Path())))]

    assert structure(text) == structure("word")


def test_it_needs_an_id(tvm_fuzz):
    assert tvm_fuzz("report", "--pytest").status == 2
