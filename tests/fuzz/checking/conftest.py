from concurrent.futures import Future

import pytest

from fuzz.checking.checker import Checked, Checker
from fuzz.checking.scripts import check_script, run_script
from fuzz.cli import readers
from tests.fuzz.checking.texts import IMPORTS
from tests.support import STOCK
from triage.dedup.matching import Known


@pytest.fixture
def pool(sandbox):
    """The tests' one sandbox, as a pool."""

    class Pool:
        def submit(self, task, *arguments):
            (future := Future()).set_result(task(sandbox, *arguments))
            return future

    return Pool()


class Untriaged(Checker):
    def explain(self, sandbox, case, outcome, passes=None):
        return Checked(outcome)


@pytest.fixture
def run(sandbox, tmp_path):
    def run(text, setup=STOCK, **asked):
        (tmp_path / "script.py").write_text(IMPORTS + text)
        order = readers.read(str(tmp_path / "script.py"), None, None, {}).content._replace(**asked)
        return order, run_script(sandbox, order, setup)

    return run


@pytest.fixture
def checked(pool, run):
    def checked(text, setup=STOCK, kind=Untriaged, **asked):
        checker = kind(setup, Known, False, lambda: lambda *smaller: None)
        return list(check_script(pool, checker, *run(text, setup, **asked)))

    return checked


@pytest.fixture
def outcomes(checked):
    return lambda *given, **asked: [each.outcome for each in checked(*given, **asked)]
