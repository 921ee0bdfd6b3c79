"""Runs a file of tests under pytest, and says of each test what is said of a script."""

import ast
import contextlib
import functools
import importlib
import itertools
import os
import random
import sys
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import tvm.testing
import wrapt
from pydantic import ValidationError

from fuzz.sandbox.messages import ON_IMPORT, Checkable, Progress, ScriptResult
from fuzz.sandbox.script_programs import Programs
from fuzz.sandbox.script_run import ScriptRun
from fuzz.sandbox.script_witness import Stop
from fuzz.tvm.loading import WITH_TORCH
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.subjects import Subject
from oracles.outcome import Outcome
from triage.classify.mistakes import failed_assertion, is_of_text, with_its_line
from triage.classify.tracebacks import Raised
from triage.errors import BadInput, first_problem, last_line

# A project's own options may start other processes, and a traceback would read the tensors in it.
_OPTIONS = "-o addopts= -qq -s --tb=no --assert=plain -p no:cacheprovider -p no:faulthandler"
# Of a script's time. A process begins no test after it, so that each has nearly all of its own.
_SHARE_TO_BEGIN_IN = 1 / 6
# A card raises no error for these, so no test can be waiting for one.
_NEVER_EXPECTED = ("memory", "race")
_EXPECTED = "the test expects this error"


class _File(pytest.Module):
    """Loaded as a script is, so that its lines are known for a script's."""

    load: Callable[[], Any]

    def _getobj(self) -> Any:
        return self.load()


class SuiteRun(ScriptRun):
    """Its methods that begin with `pytest_` make it a plugin."""

    _so_far: ScriptResult
    # The first that the test has not caught.
    _error: BaseException | None

    def result(self) -> ScriptResult:
        self._path, self._load = Path(self.order.path).resolve(), self._watch()
        self._tests: dict[str, ScriptResult] = {}
        self._has_more, self._until = False, time.monotonic()
        self._until += _SHARE_TO_BEGIN_IN * self.order.seconds
        # An error of ours, which pytest would only print.
        self._own_error: BaseException | None = None
        _prepare()
        self._begin_test(ON_IMPORT)
        status = pytest.main([*_OPTIONS.split(), str(self._path)], [self])
        if self._own_error:
            raise self._own_error
        if self._test is not None:
            self._failed(BadInput(f"pytest ends with the status {status}"))
            self._has_more = self._test != ON_IMPORT
            self._end_test()
        if self.order.test is None:
            return ScriptResult([], has_more=self._has_more, tests=self._tests)
        lost = self._tests.get(ON_IMPORT, ScriptResult([], mistake="it is not there a second time"))
        return self._tests.get(self.order.test, lost)

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_parse(self) -> Generator[None, Any, Any]:
        try:
            return (yield)
        except Exception as error:  # In a conftest.py, or in pytest's own settings.
            self._failed(BadInput(f"pytest cannot start: {last_line(str(error))}"))
            raise

    def pytest_pycollect_makemodule(self, module_path: Path, parent: Any) -> _File | None:
        if module_path != self._path:
            return None
        file = _File.from_parent(parent, path=module_path)
        file.load = self._module
        return file

    def _module(self) -> Any:
        packages = itertools.takewhile(lambda p: (p / "__init__.py").exists(), self._path.parents)
        parts = [*reversed([each.name for each in packages]), self._path.stem]
        sys.path.insert(0, str(self._path.parents[len(parts) - 1]))
        # It must not take the place of a module that is loaded.
        name = ".".join(parts) + "_tests" * (".".join(parts) in sys.modules)
        try:
            self._load(self.order.text, name, str(self._path))
        except (Exception, Stop) as error:
            self._failed(error)
            raise
        return sys.modules[name]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._skipped(report)
        elif report.failed:
            self._failed(BadInput(last_line(report.longreprtext).removeprefix("E ").strip()))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if Raised.of(excinfo.value).raised_by == "ours":
            self._own_error = excinfo.value
        else:
            self._failed(excinfo.value)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        order, so_far = self.order, self._so_far
        named = {item.nodeid.partition("::")[2]: item for item in session.items}
        names = [name for name in named if _is_among(name, order.chosen)]
        if order.chosen and not (names or so_far.ending or so_far.mistake or so_far.skipped):
            self._failed(BadInput(f"it has no test {order.chosen}"))
        self._end_test()
        names = [name for name in names if order.test in (None, name)]
        names = [name for name in names if order.test or name not in order.finished]
        for name, following in itertools.zip_longest(names, names[1:]):
            self._begin_test(name)
            with self.lineage.apart():
                session.ihook.pytest_runtest_protocol(
                    item=named[name], nextitem=named.get(following)
                )
            ending = self._so_far.ending
            self._end_test()
            # A crash may have left a pass context or a builder open.
            is_spent = self.device.is_spent or bool(
                ending and ending.symptom and ending.symptom.kind == "crash"
            )
            if following and (is_spent or time.monotonic() > self._until):
                self._has_more = True
                break
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if error and hasattr(report, "wasxfail") and not isinstance(error, Stop):
            why = "the test is expected to fail" + f" ({report.wasxfail})" * bool(report.wasxfail)
            self._so_far, self._error = self._so_far._replace(skipped=why, excuse=why), error
        elif report.skipped and not isinstance(error, Stop):
            self._skipped(report)
        elif error:
            self._failed(error)
        return report

    def _begin_test(self, name: str) -> None:
        self._test: str | None = name
        self._so_far = ScriptResult([])
        self._error = None
        self._built_before = len(self.builds.subjects)
        for subject in self.builds.subjects:
            subject.calls, subject.call_count = [], 0
        self.builds.begin_test()
        self.calls.forget()
        self.witness.start()
        self.witness.note(Progress(name))
        # It gets the same inputs when it is run again by itself.
        random.seed(0)
        np.random.seed(0)
        self._begin()

    def _skipped(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        why = report.longrepr[2] if isinstance(report.longrepr, tuple) else ""
        self._so_far = self._so_far._replace(skipped=why.removeprefix("Skipped: ") or "Skipped")

    def _failed(self, error: BaseException) -> None:
        if self._error is None:
            self._error = error
            try:
                ending, mistake = self._meaning_of(error)
            except Stop as stop:
                ending, mistake = self._meaning_of(stop)
            self._so_far = self._so_far._replace(ending=ending, mistake=mistake.rstrip("."))

    def _meaning_of(self, error: BaseException) -> tuple[Outcome | None, str]:
        why = error.why if isinstance(error, Stop) else error
        if isinstance(why, Outcome):
            return why, ""
        if isinstance(why, BadInput):
            return None, str(why).removeprefix(f"{self.order.path}: ")
        if isinstance(error, pytest.FixtureLookupError):
            return None, f"there is no fixture {error.argname}"
        raised = Raised.of(error)
        # It has not got the error or the warning that it waits for.
        is_unmet = raised.frames[-1].function == "__exit__" or "DID NOT" in raised.message
        if isinstance(error, pytest.fail.Exception) and not is_unmet:
            error = AssertionError(error.msg).with_traceback(error.__traceback__)
        if (claim := failed_assertion(self.order.text, raised)) and not raised.message:
            error.args = (ast.unparse(claim),)
            raised = Raised.of(error)
        is_of_no_value = is_unmet or (claim and is_of_text(claim))
        if not isinstance(error, Exception) or (is_of_no_value and type(error) is AssertionError):
            return None, with_its_line(raised)
        return self._ending(error)

    def _end_test(self) -> None:
        name, result, order, builds = self._test, self._so_far, self.order, self.builds
        assert name is not None
        is_wanted = name not in order.finished if order.test is None else name == order.test
        if is_wanted and not order.spoiled:
            # A fixture may have built, for an earlier test, what this one has called.
            before, own = (
                builds.subjects[: self._built_before],
                builds.subjects[self._built_before :],
            )
            caught = [each for each in builds.mistaken if self._is_caught(each.error)]
            subjects = [*(each for each in before if each.call_count), *own, *caught]
            with self._afterwards():
                try:
                    result = self._with_each(result, subjects, Reference({}))
                except (Stop, BadInput) as error:
                    result = result._replace(mistake=self._meaning_of(error)[1].rstrip("."))
                except ValidationError as error:
                    result = result._replace(mistake=first_problem(error))
        builds.mistaken.clear()
        self._test = None
        if is_wanted or result.mistake:
            self._tests[name] = result
        self.witness.note(Progress(name, result if is_wanted else ScriptResult([])))

    @contextlib.contextmanager
    def _afterwards(self) -> Iterator[None]:
        self.lineage.is_in_tvm = self.witness.has_ended = True
        self.on_stage("reference")
        yield
        self.lineage.is_in_tvm = False

    def _checkable(self, programs: Programs, subject: Subject) -> Checkable:
        if self._is_expected(subject.error, subject.failure):
            return _expected(subject, subject.error)
        calls = subject.calls
        subject.calls = [each for each in calls if not self._is_expected(each.error, each.got)]
        if calls and not subject.calls:
            return _expected(subject, calls[0].error)
        return super()._checkable(programs, subject)

    def _is_expected(self, error: Exception | None, outcome: object) -> bool:
        if isinstance(outcome, Outcome):
            is_ours = outcome.verdict in ("inconclusive", "harness-error")
            if is_ours or (outcome.symptom and outcome.symptom.kind in _NEVER_EXPECTED):
                return False
        return self._is_caught(error)

    def _is_caught(self, error: Exception | None) -> bool:
        fatal = self._error
        while fatal is not None and fatal is not error:
            fatal = fatal.__cause__
        return error is not None and fatal is None


def _expected(subject: Subject, error: Exception | None) -> Checkable:
    assert error is not None
    why = f"{_EXPECTED}: {with_its_line(Raised.of(error))}"
    return Checkable(subject.name, Outcome(verdict="unsupported", message=why))


def _is_among(name: str, chosen: str) -> bool:
    return not chosen or name == chosen or name.startswith((f"{chosen}[", f"{chosen}::"))


def _prepare() -> None:
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    sys.dont_write_bytecode = True
    # A file may be imported many times, and the sandbox then pays for PyTorch once.
    wrapt.register_post_import_hook(lambda _: importlib.import_module(WITH_TORCH), "torch")
    # TVM had a mark for each of these, such as `requires_cuda`, which older tests still use.
    for name, has in vars(getattr(tvm.testing, "env", object)).items():
        if name.startswith("has_"):
            mark = functools.partial(_required, name.removeprefix("has_"), has)
            vars(tvm.testing).setdefault(name.replace("has_", "requires_"), mark)


def _required(what: str, has: Callable[..., bool], *given: Any) -> Any:
    """Used bare on a test, or with arguments such as a version."""
    is_bare = len(given) == 1 and callable(given[0])
    mark = pytest.mark.skipif(not has(*() if is_bare else given), reason=f"it requires {what}")
    return mark(*given) if is_bare else mark
