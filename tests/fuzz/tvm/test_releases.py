"""`--tvm DIR` loads that TVM or says why it cannot. The folders are made of the pinned wheel."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from fuzz.tvm.releases import overlay_for
from tests.commands import tvm_fuzz, tvm_fuzz_apart
from tests.support import chain, json_lines, tensor
from triage import files

pytestmark = pytest.mark.slow

SITE = Path(sysconfig.get_path("purelib"))
# Tells the copy from the wheel.
PLANTED = "\nimport tvm.topi\ntvm.topi.is_the_copy = True\n"
NEEDS_THE_COPY = "import tvm.topi\nassert tvm.topi.is_the_copy\n"


def copy_of_tvm(package):
    package.mkdir(parents=True)
    for path in (SITE / "tvm").iterdir():
        if path.name not in ("__init__.py", "__pycache__"):
            (package / path.name).symlink_to(path)
    (package / "__init__.py").write_text((SITE / "tvm/__init__.py").read_text() + PLANTED)


def environment(folder, *packages):
    venv.create(folder, symlinks=True)
    site = folder / SITE.relative_to(sys.prefix)
    for pattern in packages:
        for path in SITE.glob(pattern):
            (site / path.name).symlink_to(path)
    return site


def virtual_environment(root):
    copy_of_tvm(environment(root, "tvm_ffi", "apache_tvm*") / "tvm")


def checkout(root):
    copy_of_tvm(root / "python/tvm")
    (root / "python/tvm/lib").unlink()
    (root / "build").mkdir()
    (root / "build/lib").symlink_to(SITE / "tvm/lib")
    environment(root / ".venv", "tvm_ffi", "apache_tvm_ffi*")
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "first"], check=True)
    return subprocess.check_output([*git, "rev-parse", "--short", "HEAD"], text=True).strip()


def check(tmp_path):
    (tmp_path / "good.json").write_text(files.to_json(chain(tensor((3,)), "negative")))
    (tmp_path / "copy.py").write_text(NEEDS_THE_COPY)
    options = ("--tvm", "theirs", "--patch", "copy.py", "--json", "--against", "none")
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    return tvm_fuzz_apart("check", "good.json", *options, cwd=tmp_path, env=variables)


@pytest.mark.parametrize("make", [virtual_environment, checkout])
def test_a_folder_is_what_runs_and_gets_none_of_our_fixes(tmp_path, make):
    commit = make(tmp_path / "theirs")
    done = check(tmp_path)
    assert [line["verdict"] for line in json_lines(done.stdout)] == ["pass"], done.stderr
    assert "no fixes" in done.stderr
    assert (commit or "") in done.stderr


def test_a_build_without_cuda_is_refused_by_name(tmp_path):
    checkout(tmp_path / "theirs")
    (libraries := tmp_path / "theirs/build/lib").unlink()
    shutil.copytree(SITE / "tvm/lib", libraries, ignore=shutil.ignore_patterns("*cuda*"))
    for command in "doctor", "run --cases 1", "replay 5289fb", "check 5289fb":
        done = tvm_fuzz(*command.split(), "--tvm", "theirs", "--device", "sim", cwd=tmp_path)
        assert (done.returncode, done.stdout, "USE_CUDA=OFF" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(("removed", "cause"), [("build", "not built"), (".venv", "no tvm-ffi")])
def test_an_unfinished_checkout_is_refused(tmp_path, removed, cause):
    checkout(tmp_path / "theirs")
    (tmp_path / "theirs" / removed).rename(tmp_path / "elsewhere")
    done = check(tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize("told_by", ["CMakeCache.txt", "CONDA_PREFIX"])
def test_a_checkout_takes_the_ffi_of_an_environment_elsewhere(tmp_path, monkeypatch, told_by):
    checkout(tmp_path / "theirs")
    elsewhere = (tmp_path / "theirs/.venv").rename(tmp_path / "elsewhere")
    if told_by == "CONDA_PREFIX":
        monkeypatch.setenv(told_by, str(elsewhere))
    else:
        line = f"Python_EXECUTABLE:PATH={elsewhere}/bin/python\n"
        (tmp_path / "theirs/build" / told_by).write_text(line)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    ffi = Path(overlay_for(str(tmp_path / "theirs")).folder, "tvm_ffi")
    assert ffi.readlink().is_relative_to(elsewhere)
