"""Runs a user's script once, as its author does, and says what there is to check in it."""

import itertools
import pickle
import re
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm_ffi
from pydantic import ValidationError

from fuzz.devices.device import Device
from fuzz.devices.nvrtc import Nvrtc
from fuzz.sandbox.messages import Checkable, ScriptOrder, ScriptResult
from fuzz.sandbox.trial import failure_of
from fuzz.tvm.execution import case_namespace, execute
from fuzz.tvm.scripts.builds import Builds
from fuzz.tvm.scripts.cases import as_it_stands, cases_of
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.subjects import Subject
from fuzz.tvm.scripts.top_level import left_behind
from generators.build import Build
from generators.case import Case
from generators.programs.script import LOAD_SCRIPT
from oracles.outcome import Outcome
from oracles.verdicts import Stage
from triage.classify.mistakes import is_authors, with_its_line
from triage.classify.tracebacks import CASE_FILE, Raised
from triage.errors import BadInput, first_problem

_EXTERNAL = re.compile(r'(?:call_\w*packed|call_py_func|ExternFunc)\((?:R.str\()?"([^"]+)"')


class _OurFault(BaseException):
    """The script's own handlers must not catch it, and nor must it be blamed for it."""


class ScriptRun:
    def __init__(
        self, order: ScriptOrder, device: Device, nvrtc: Nvrtc, on_stage: Callable[[Stage], None]
    ) -> None:
        self.order, self.device, self.nvrtc, self.on_stage = order, device, nvrtc, on_stage
        self.lineage = Lineage()
        self.builds = Builds(self.lineage, self._announce)

    def result(self) -> ScriptResult:
        functions = set(tvm_ffi.registry.list_global_func_names())
        variables, ending, mistake = self._run()
        self.lineage.is_in_tvm = True
        self.on_stage("reference")
        subjects, reference = self.builds.subjects, Reference(variables.get("reference"))
        try:
            if not (subjects or ending or mistake):
                subjects = list(left_behind(variables, self.lineage))
            found = [each for s in subjects for each in self._checkables(s, reference, functions)]
        except ValidationError as error:
            raise BadInput(f"{self.order.path}: {first_problem(error)}.") from None
        if reference.error and not reference.has_judged:
            mistake = mistake or f"in `reference`, {with_its_line(Raised.of(reference.error))}"
        feed, cases = self.order.feed, [each.case for each in found if isinstance(each.case, Case)]
        inputs = [pair for case in cases for pair in enumerate(t.name for t in case.inputs)]
        if feed and inputs and not any(subject.calls for subject in subjects):
            used = [feed.arrays[key] for key in itertools.starmap(feed.key, inputs) if key]
            for key, array in feed.arrays.items():
                if not any(array is each for each in used):
                    names = ", ".join(dict.fromkeys(name for _, name in inputs))
                    raise BadInput(f'{feed.path} has "{key}", and the parameters are {names}.')
        if not (found or ending or mistake):
            mistake = "it builds nothing, and leaves no IRModule, function or schedule to check"
        return ScriptResult(found, ending, mistake)

    def _run(self) -> tuple[dict[str, Any], Outcome | None, str]:
        """Its variables, how it failed if that may be TVM's fault, and its own error."""
        path, namespace, raised = Path(self.order.path).resolve(), case_namespace(), None
        execute(LOAD_SCRIPT, f"{CASE_FILE} define", namespace)
        self.lineage.install()
        self.builds.install()
        sys.path.insert(0, str(path.parent))
        self._begin(self.order.arch or Build().arch)
        self.on_stage("build")
        try:
            namespace["load_script"](self.order.text, "__main__", str(path))
        except _OurFault as error:
            return {}, Outcome(verdict="harness-error", traceback=str(error)), ""
        except Exception as error:
            raised, is_in_tvm = Raised.of(error), error is self.lineage.failure
            is_check = isinstance(error, AssertionError) and self.builds.has_called
            is_devices = self.device.error is not None or self.nvrtc.error is not None
            is_own = error is self.builds.misuse or (not is_check and is_authors(raised, is_in_tvm))
            if is_own and not is_devices:
                return vars(sys.modules["__main__"]), None, with_its_line(raised)
        ending = raised and failure_of(self.device, self.nvrtc, raised, "build")
        return vars(sys.modules["__main__"]), ending, ""

    def _begin(self, arch: str) -> None:
        self.device.begin(arch)
        self.nvrtc.begin(self.device.card_arch or arch)

    def _announce(self, subject: Subject) -> None:
        try:
            with self.lineage.in_tvm(), Path(self.order.journal).open("ab") as journal:
                if not subject.obstacle:
                    pickle.dump(Checkable(subject.name, as_it_stands(subject)), journal)
        except Exception:
            raise _OurFault(traceback.format_exc()) from None
        if not subject.handling.llvm:
            self._begin(subject.build.arch)

    def _checkables(
        self, subject: Subject, reference: Reference, tvms: set[str]
    ) -> list[Checkable]:
        if subject.obstacle:
            return [
                Checkable(subject.name, Outcome(verdict="inconclusive", message=subject.obstacle))
            ]
        cases: list[Case[Any]] = list(cases_of(subject, reference, self.order.feed))
        listing = cases[0].program.listing
        if needed := {*_EXTERNAL.findall(listing)} - tvms - {*re.findall(r"def (\w+)", listing)}:
            obstacle = f"it calls {min(needed)}, which is neither in the module nor TVM's"
            cases = [cases[0].edited(how=cases[0].program.how.but(obstacle=obstacle))]
        return [
            Checkable(subject.name + f", call {n}" * (len(cases) > 1), case)
            for n, case in enumerate(cases, 1)
        ]
