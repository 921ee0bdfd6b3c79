from concurrent.futures import Future

import pytest


@pytest.fixture
def pool(sandbox):
    """The tests' one sandbox, as a pool."""

    class Pool:
        def submit(self, task, *arguments):
            (future := Future()).set_result(task(sandbox, *arguments))
            return future

    return Pool()
