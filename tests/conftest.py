import pytest

from fuzz.pytest_plugin import Replay, shared_sandbox


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    """One for all tests: loading TVM and precompiling its headers takes seconds."""
    return shared_sandbox(pytestconfig)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m "not slow"` is the quick set, which never waits for TVM to load."""
    for item in items:
        if isinstance(item, Replay) or "sandbox" in item.fixturenames:
            item.add_marker("slow")
