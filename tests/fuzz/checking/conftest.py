import numpy as np
import onnx
import pytest

from fuzz.checking.checker import Checked, Checker
from fuzz.checking.scripts import check_script, run_script
from fuzz.cli import readers
from fuzz.cli.readers.onnx_files import read_case
from fuzz.sandbox.pool import OneSandbox
from tests.fuzz.checking.texts import IMPORTS
from tests.support import STOCK, onnx_model
from triage.matching import Known


@pytest.fixture
def pool(sandbox):
    return OneSandbox(sandbox)


class Untriaged(Checker):
    """Which bug it is takes a reduction, and is tested elsewhere."""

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


@pytest.fixture
def read(tmp_path):
    def read(text, **feed):
        onnx.save(onnx_model(text), tmp_path / "m.onnx")
        if feed:
            np.savez(tmp_path / "m.npz", **feed)
        return read_case(tmp_path / "m.onnx", None)

    return read
