import pytest

from tests.commands import OWNER


@pytest.fixture(scope="session")
def sandbox():
    """One for all tests: loading TVM and precompiling its headers takes seconds."""
    return OWNER.sandbox


def pytest_unconfigure():
    OWNER.close()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """`-m "not slow"` is the quick set, which never waits for TVM to load."""
    for item in items:
        if "sandbox" in getattr(item, "fixturenames", ()):
            item.add_marker("slow")
