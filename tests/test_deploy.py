"""The timer and the workflow are valid, and their commands are ones that tvm-fuzz takes."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fuzz.cli import application

DEPLOY = Path(__file__).parents[1] / "deploy"


def check(tool, *arguments):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    done = subprocess.run([tool, *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_systemd_accepts_the_units(tmp_path):
    # It insists that the program exists.
    for unit in DEPLOY.glob("tvm-fuzz.*"):
        text = unit.read_text().replace("/opt/tvm-fuzz/.venv/bin", str(Path(sys.executable).parent))
        (tmp_path / unit.name).write_text(text)
    status, said = check("systemd-analyze", "verify", *tmp_path.iterdir())
    # An unknown setting is only a warning.
    assert status == 0 and "tvm-fuzz." not in said, said


def test_actionlint_accepts_the_workflow(tmp_path):
    config = tmp_path / "actionlint.yaml"
    config.write_text(json.dumps({"self-hosted-runner": {"labels": ["gpu"]}}))
    assert check("actionlint", "-config-file", config, DEPLOY / "nightly.yml") == (0, "")


@pytest.mark.parametrize("name", ["tvm-fuzz.service", "nightly.yml"])
def test_the_commands_parse(name):
    commands = re.findall(r"tvm-fuzz (run|replay) (.*)", (DEPLOY / name).read_text())
    assert commands
    for command, options in commands:
        app = application([command])
        typer.main.get_command(app).commands[command].make_context(command, shlex.split(options))
