import pytest

from fuzz.pytest_plugin import shared_sandbox


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    """One for all tests: loading TVM and precompiling its headers takes seconds."""
    return shared_sandbox(pytestconfig)
