import functools
import gc
import os
from pathlib import Path

import pytest

from tests.commands import OWNER
from triage.corpus import store
from triage.corpus.folders import SHIPPED

REMEMBERING = Path(__file__).with_name("remembering")
# As `remembering` does for the processes that the tests start.
gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def sandbox():
    """One for all tests: loading TVM and precompiling its headers takes seconds."""
    return OWNER.sandbox


@pytest.fixture(scope="session", autouse=True)
def _less_repetition(tmp_path_factory):
    """The shipped entries are read once, and each CUDA source is compiled once by all processes."""
    read, read_once = store.read_entry, functools.cache(store.read_entry)
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    path = os.pathsep.join(filter(None, [str(REMEMBERING), os.environ.get("PYTHONPATH")]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            store, "read_entry", lambda at: (read_once if at.parent == SHIPPED else read)(at)
        )
        patch.setenv("PYTHONPATH", path)
        patch.setenv("TESTS_COMPILED", str(shared))
        yield


def pytest_unconfigure():
    OWNER.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m "not slow"` is the quick set, which never waits for TVM to load."""
    for item in items:
        if "sandbox" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")
        # One worker then loads PyTorch, and one makes what a module's tests share.
        fixtures = item._fixtureinfo.name2fixturedefs.values()
        group = item.path.stem * any(each[-1].scope == "module" for each in fixtures)
        group = "torch" if "torch" in item.name else group
        if group and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group))
