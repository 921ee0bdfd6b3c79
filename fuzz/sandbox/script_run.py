"""Runs a user's script, as its author does, and says what there is to check in it."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import tvm_ffi
from pydantic import ValidationError

from fuzz.devices import compilers
from fuzz.devices.device import Device
from fuzz.devices.nvrtc import Nvrtc
from fuzz.sandbox.messages import Checkable, ScriptOrder, ScriptResult
from fuzz.sandbox.script_programs import Programs
from fuzz.sandbox.script_witness import Stop, Witness
from fuzz.tvm.execution import case_namespace, execute
from fuzz.tvm.scripts.builds import Builds
from fuzz.tvm.scripts.calls import Calls
from fuzz.tvm.scripts.libraries import Libraries
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.signature import CannotFeed
from fuzz.tvm.scripts.subjects import Subject
from fuzz.tvm.scripts.top_level import left_behind
from generators.build import Build
from generators.programs.script import LOAD_SCRIPT
from oracles.outcome import Outcome
from oracles.verdicts import Stage
from triage.classify.authorship import Authorship
from triage.classify.mistakes import is_authors, with_its_line
from triage.classify.symptoms import from_our_error
from triage.classify.tracebacks import CASE_FILE, Raised
from triage.errors import BadInput, first_problem

_NOTHING = "it builds nothing, and leaves no IRModule, function or schedule to check"


class ScriptRun:
    def __init__(
        self, order: ScriptOrder, device: Device, nvrtc: Nvrtc, on_stage: Callable[[Stage], None]
    ) -> None:
        self.order, self.device, self.nvrtc, self.on_stage = order, device, nvrtc, on_stage
        self.lineage = Lineage(order.config, lambda: on_stage("build"))
        self.witness = Witness(order, device, nvrtc, on_stage)
        self.calls = Calls(self.lineage, self.witness, order.spoiled)
        self.libraries = Libraries(self.lineage, self.calls)
        self.builds = Builds(self.lineage, self.libraries, self.witness, order.arch)

    def result(self) -> ScriptResult:
        try:
            ending, mistake = self._run()
            result = ScriptResult([], ending, mistake)
            return result if self.order.spoiled else self._with_programs(result)
        except ValidationError as error:
            raise BadInput(f"{self.order.path}: {first_problem(error)}.") from None
        except Stop as stop:
            raise BadInput(f"{self.order.path}: {stop.why}") from None

    def _watch(self) -> Callable[[str, str, str], dict[str, Any]]:
        """Gives what loads the script."""
        namespace = case_namespace()
        execute(LOAD_SCRIPT, f"{CASE_FILE} define", namespace)
        for watcher in (self.lineage, self.libraries, self.builds):
            watcher.install()
        compilers.divert(self.nvrtc, lambda: self.lineage.is_in_tvm)
        return cast("Callable[[str, str, str], dict[str, Any]]", namespace["load_script"])

    def _begin(self) -> None:
        self.witness.reset(self.order.arch or Build().arch)
        self.on_stage("build")

    def _run(self) -> tuple[Outcome | None, str]:
        """How it failed if that may be TVM's fault, and its own error."""
        path, load = Path(self.order.path).resolve(), self._watch()
        sys.path.insert(0, str(path.parent))
        self._begin()
        try:
            load(self.order.text, "__main__", str(path))
        except Stop as stop:
            if isinstance(stop.why, BadInput):
                raise
            return stop.why, ""
        except Exception as error:
            return self._ending(error)
        return None, ""

    def _ending(self, error: Exception) -> tuple[Outcome | None, str]:
        raised, text = Raised.of(error), self.order.text
        is_check = isinstance(error, AssertionError) and self.calls.has_called
        is_in_tvm = error is self.lineage.failure
        is_own = error is self.calls.misuse or (not is_check and is_authors(raised, is_in_tvm))
        is_devices = any(
            each is not None for each in (self.device.error, self.nvrtc.error, self.nvrtc.refusal)
        )
        # Our hooks pass the script's arguments on to the `real` function, which may refuse them.
        is_ours = raised.raised_by == "ours" and "real" not in raised.frames[-1].code
        if is_own and not is_devices and (error is self.calls.misuse or not is_ours):
            return None, with_its_line(raised)
        if error is self.witness.last[0]:
            return self.witness.last[1], ""
        return self.witness.outcome(
            error, "build", Authorship.of_text(text, "prim_func" in text)
        ), ""

    def _with_programs(self, result: ScriptResult) -> ScriptResult:
        order, variables = self.order, vars(sys.modules["__main__"])
        self.lineage.is_in_tvm = self.witness.has_ended = True
        self.on_stage("reference")
        has_ended_well, subjects = not (result.ending or result.mistake), self.builds.subjects
        if has_ended_well and not subjects:
            subjects = list(left_behind(variables, self.lineage, order.arch, order.config))
        if has_ended_well and not subjects:
            return result._replace(mistake=_NOTHING)
        result = self._with_each(result, subjects, reference := Reference(variables))
        if result.has_more:
            return result
        is_whole = has_ended_well and not order.done
        if (
            subjects
            and not order.done
            and (why := reference.complaint(has_met_every_program=is_whole))
        ):
            raise BadInput(f"{order.path}: {why}.")
        return result

    def _with_each(
        self, result: ScriptResult, subjects: Sequence[Subject], reference: Reference
    ) -> ScriptResult:
        functions = tvm_ffi.registry.list_global_func_names()
        programs = Programs(self.witness, self.calls, reference, set(functions))
        self._require_feed_is_used(subjects)
        was_spent = self.device.is_spent
        for subject in (each for each in subjects if each.name not in self.order.done):
            if self.device.is_spent and not was_spent:
                return result._replace(has_more=True)
            result.programs.append(self._checkable(programs, subject))
            self.witness.note(result.programs[-1])
        return result

    def _checkable(self, programs: Programs, subject: Subject) -> Checkable:
        try:
            return programs.checkable(subject)
        except (BadInput, ValidationError):
            raise
        except Exception as error:
            return Checkable(subject.name, from_our_error(error))

    def _require_feed_is_used(self, subjects: Sequence[Subject]) -> None:
        feed, inputs = self.order.feed, list[tuple[int, str]]()
        if feed is None or (self.order.is_beside and any(each.calls for each in subjects)):
            return
        for subject in subjects:
            with contextlib.suppress(CannotFeed):
                inputs += enumerate(each.name for each in subject.signature.parameters)
        used = [feed.arrays[key] for key in itertools.starmap(feed.key, inputs) if key]
        for key, array in feed.arrays.items():
            if inputs and not any(array is each for each in used):
                names = ", ".join(dict.fromkeys(name for _, name in inputs))
                raise BadInput(f'{feed.path} has "{key}", and the parameters are {names}.')
