"""A TVM is the pinned one only if its files are, and no other reaches the pinned one's sandbox."""

import base64
import hashlib
import os
import subprocess
import sys
import venv
from importlib.metadata import requires
from pathlib import Path

import pytest

from fuzz.sandbox.client import Sandbox
from fuzz.tvm import releases
from fuzz.tvm.identity import FFI_FOR, PINNED, identify
from oracles.outcome import IMPORTED, Setup
from tests.changed_tvm import SITE, append, copy_of_tvm
from tests.support import chain, json_lines, tensor
from triage import files

pytestmark = pytest.mark.slow

EDIT = {"tvm/topi/math.py": "\nfloor = ceil\n"}
RECORD = f"apache_tvm-{PINNED}.dist-info/RECORD"


def identity_of(site):
    return identify([site / "tvm"], [site / "tvm_ffi"])


def test_the_pinned_release_is_the_one_that_is_required_and_installed():
    assert {f"apache-tvm=={PINNED}", f"apache-tvm-ffi=={FFI_FOR[PINNED]}"} <= {
        *requires("tvm-fuzz")
    }
    assert (identity_of(SITE).release, releases.imported()) == (PINNED, None)


def test_each_change_to_the_code_is_seen(tmp_path):
    site = copy_of_tvm(tmp_path, {"tvm/notes.txt": "no code"})
    digests = [identity_of(site).digest]
    assert identity_of(site).release == PINNED
    for name in ("tvm_ffi/error.py", "tvm/topi/math.py", "tvm/new.py"):
        append(site, name, "# a\n")
        digests.append(identity_of(site).digest)
        assert not identity_of(site).release
    # With the same size and the same time.
    before = (site / "tvm/new.py").stat()
    (site / "tvm/new.py").write_text("# b\n")
    os.utime(site / "tvm/new.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert len({*digests, identity_of(site).digest}) == 5

    # A wheel that was built from changed sources has a true record, and the same version.
    (site / "tvm/new.py").unlink()
    (site / "tvm_ffi/error.py").write_bytes((SITE / "tvm_ffi/error.py").read_bytes())
    digest = hashlib.sha256((site / "tvm/topi/math.py").read_bytes()).digest()
    text = base64.urlsafe_b64encode(digest).decode().rstrip("=")
    append(site, RECORD, f"tvm/topi/math.py,sha256={text},1\n")
    assert (identity_of(site).is_intact, identity_of(site).release) == (True, "")


def test_variables_that_bring_no_other_tvm_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (tmp_path, SITE))))
    for folder in (tmp_path, SITE / "tvm/lib"):
        monkeypatch.setenv("TVM_LIBRARY_PATH", str(folder))
        assert releases.imported() is None


def test_a_library_path_reaches_only_the_tvm_under_test(tmp_path, monkeypatch):
    name = "libtvm_runtime.so"
    (tmp_path / name).write_bytes((SITE / "tvm/lib" / name).read_bytes() + b"rebuilt")
    for other in ("libtvm_runtime_cuda.so", "libtvm_runtime_extra.so"):
        (tmp_path / other).symlink_to(SITE / "tvm/lib" / other)
    monkeypatch.setenv("TVM_LIBRARY_PATH", str(tmp_path))
    assert releases.imported() == IMPORTED
    with Sandbox() as sandbox:
        for tvm in (IMPORTED, None):
            label = sandbox.environment(Setup(tvm=tvm, fixes=False)).label
            maps = Path(f"/proc/{sandbox._processes[tvm, 'sim'].process.pid}/maps").read_text()
            assert (str(tmp_path / name) in maps, label != PINNED) == (bool(tvm), bool(tvm))


def environment(folder):
    """Ours again, without TVM."""
    venv.create(folder, symlinks=True)
    site = folder / SITE.relative_to(sys.prefix)
    for path in SITE.iterdir():
        if path.name not in ("tvm", "tvm_ffi") and not path.name.startswith("apache_tvm"):
            (site / path.name).symlink_to(path)
    return site


def edited_in_place(site):
    copy_of_tvm(site, EDIT)


def editable(site):
    """As scikit-build-core makes one: a finder joins the Python to a folder of what was built."""
    source = copy_of_tvm(site.parents[2] / "source", EDIT | {"tvm/notes.txt": ""}) / "tvm"
    copy_of_tvm(site, {}).joinpath("tvm").unlink()
    (site / "tvm").mkdir()
    (site / "tvm/lib").symlink_to(SITE / "tvm/lib")
    (site / "editable.pth").write_text("import editable_finder\n")
    (site / "editable_finder.py").write_text(
        "import importlib.util, sys\n"
        "class Finder:\n"
        "    def find_spec(self, name, path=None, target=None):\n"
        "        if name == 'tvm':\n"
        f"            return importlib.util.spec_from_file_location(name, '{source}/__init__.py',\n"
        f"                submodule_search_locations=['{site}/tvm', '{source}'])\n"
        "sys.meta_path.insert(0, Finder())\n"
    )


def test_a_folder_with_an_editable_install_gives_its_python_and_its_libraries(tmp_path):
    editable(environment(tmp_path / "theirs"))
    with Sandbox() as sandbox:
        loaded = sandbox.environment(Setup(tvm=str(tmp_path / "theirs"), fixes=False))
    assert (loaded.label.startswith(f"{PINNED}@"), loaded.path) == (True, str(SITE / "tvm"))


@pytest.mark.parametrize("change", [edited_in_place, editable])
def test_a_changed_environment_is_held_to_a_clean_release(tmp_path, change):
    change(environment(tmp_path / "theirs"))
    clean = tmp_path / f"cache/tvm-fuzz/tvm/{PINNED}-{sys.implementation.cache_tag}"
    copy_of_tvm(clean, {})
    (tmp_path / "floor.json").write_text(files.to_json(chain(tensor([0.5]), "floor")))
    python = tmp_path / "theirs/bin/python"
    check = ["check", "floor.json", "--json", "--device", "sim"]
    done = subprocess.run(
        [python, "-c", "from fuzz.cli import main; main()", *check],
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    [line] = json_lines(done.stdout)
    assert (line["baseline"], f"made by TVM {PINNED}@" in line["signature"]) == ("pass", True)
