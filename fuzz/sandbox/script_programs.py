"""Once a script has ended: each program with its calls, and with ours where it has none."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from fuzz.devices.sim import SimDevice
from fuzz.feeds import FeedFile
from fuzz.sandbox.messages import Call, Checkable
from fuzz.sandbox.script_limits import dry_case, large_sizes, run_dry
from fuzz.sandbox.script_witness import Witness
from fuzz.tvm.execution import case_namespace, execute
from fuzz.tvm.scripts.calls import Calls
from fuzz.tvm.scripts.cases import Meaning, case_of
from fuzz.tvm.scripts.inputs import MADE, Choice, Chooser
from fuzz.tvm.scripts.libraries import library_of
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.signature import CannotFeed
from fuzz.tvm.scripts.subjects import Seen, Subject
from generators import emit
from generators.case import Case
from oracles.outcome import Outcome
from oracles.simulator.faults import Fault
from triage.classify.silent import from_fault
from triage.classify.tracebacks import CASE_FILE
from triage.errors import BadInput

_EXTERNAL = re.compile(r'(?:call_\w*packed|call_py_func|ExternFunc)\((?:R.str\()?"([^"]+)"')


class Programs:
    def __init__(
        self, witness: Witness, calls: Calls, reference: Reference, functions: Collection[str]
    ) -> None:
        """`functions` are the global ones that are registered."""
        self._witness, self._calls, self._order = witness, calls, witness.order
        self._reference, self._functions = reference, functions

    def _feed_for(self, subject: Subject) -> FeedFile | None:
        return None if subject.calls and self._order.is_beside else self._order.feed

    def checkable(self, subject: Subject) -> Checkable:
        if subject.obstacle:
            why = Outcome(verdict="inconclusive", message=subject.obstacle)
            return Checkable(subject.name, why)
        self._witness.on_stage("reference")
        meaning = Meaning(subject, self._reference)
        calls = [self._by_script(meaning, seen) for seen in subject.calls]
        program = Checkable(
            subject.name, case_of(meaning.program, subject, "it has no inputs"), calls
        )
        try:
            program = self._with_our_calls(
                meaning, program._replace(dimensions=subject.signature.dimensions)
            )
        except CannotFeed as error:
            program = program._replace(calls=calls or [self._only_built(meaning, str(error))])
        if meaning.is_referred and meaning.complaint:
            raise BadInput(f"{self._order.path}: {meaning.complaint}.")
        imported = subject.past.imported
        model = imported and imported.written_down(self._order.folder)
        model = model and model.but(llvm=subject.handling.llvm)
        return program._replace(case=program.calls[0].case, model=model)

    def _by_script(self, meaning: Meaning, seen: Seen) -> Call:
        subject, count = meaning.subject, meaning.subject.call_count
        case = (
            case_of(meaning.program, subject, "tvm-fuzz cannot repeat the script's call")
            if seen.arrays is None
            else meaning.case(seen.arrays, is_given=True)
        )
        source = f"the script's {count} calls" if count > 1 else "the script's call"
        label = f"call {seen.number}" * (count > 1)
        traits = seen.place, seen.result, seen.written
        return Call(case, seen.got, source, label, seen.checks, False, *traits)

    def _with_our_calls(self, meaning: Meaning, program: Checkable) -> Checkable:
        subject, dims, feed = meaning.subject, self._order.dims, self._feed_for(meaning.subject)
        is_asked = subject.signature.fed(feed) or dims.keys() & subject.signature.dimensions
        if subject.calls and not is_asked:
            return program
        if (subject.mod.attrs or {}).get("system_lib_prefix"):
            raise CannotFeed("it is a system library, which runs only once it has been linked")
        listing = meaning.program.listing
        known = {*self._functions, *re.findall(r"def (\w+)", listing)}
        if needed := {*_EXTERNAL.findall(listing)} - known:
            raise CannotFeed(
                f"it calls {min(needed)}, which is neither in the module nor registered"
            )

        def declines(arrays: list[np.ndarray]) -> bool:
            if "assert" not in listing:
                return False
            self._build(subject, case := case_of(meaning.program, subject, arrays))
            return _is_its_own_check(
                self._called(subject, program, Call(case, []), arrays), listing
            )

        chooser, made = Chooser(meaning, feed, declines), list[tuple[Case, Choice]]()
        for choice in chooser.choices(dims):
            case = meaning.case(choice.arrays, is_given=choice.source != MADE)
            self._build(subject, case)
            label = _said(choice.sizes) * (not subject.failure)
            call = Call(case, [], choice.source, label, is_guess=choice.is_guess)
            call = self._called(subject, program, call, choice.arrays)
            if isinstance(call.got, Outcome) and _is_its_own_check(call, listing):
                why = f"the program declines these inputs ({call.got.message})"
                call = call._replace(got=Outcome(verdict="inconclusive", message=why))
            program = program._replace(calls=[*program.calls, call])
            if subject.failure or self._witness.device.is_spent:
                return program
            made.append((case, choice))
        names = [*subject.signature.symbols] if not subject.handling.llvm else []
        return self._with_limits(
            subject, program, *made[0], [n for n in names if n not in chooser.fixed]
        )

    def _called(
        self, subject: Subject, program: Checkable, call: Call, arrays: list[np.ndarray]
    ) -> Call:
        if subject.failure:
            return call._replace(got=subject.failure)
        self._witness.note(
            program._replace(case=call.case, calls=[*program.calls, call], is_in_hand=True)
        )
        self._witness.on_stage("run")
        seen = self._calls.by_us(subject, arrays)
        self._witness.on_stage("reference")
        return call._replace(got=seen.got, checks=seen.checks)

    def _with_limits(
        self, subject: Subject, program: Checkable, case: Case, first: Choice, names: Sequence[str]
    ) -> Checkable:
        device, calls, held = self._witness.device, [*program.calls], list[str]()
        large = []
        for sizes in large_sizes(subject.signature, first, names):
            label = _said(dict(sizes.items() - first.sizes.items()))
            call = Call(dry_case(case, subject.signature, first, sizes), [], MADE, label)
            if not isinstance(device, SimDevice):
                large.append(call)
            elif isinstance(found := run_dry(device, subject, first, sizes), Fault):
                calls.append(call._replace(got=from_fault(found, self._witness.nvrtc.sources)))
            elif found:
                held.append(call.label)
        remark = f"launch limits also hold at {' and at '.join(held)}" * bool(held)
        return program._replace(calls=calls, large=large, remark=remark)

    def _only_built(self, meaning: Meaning, why: str) -> Call:
        self._build(subject := meaning.subject, case := case_of(meaning.program, subject, why))
        compiles = Outcome(verdict="inconclusive", message=f"it compiles, but {why}")
        return Call(case, subject.failure or compiles)

    def _build(self, subject: Subject, case: Case) -> None:
        """Unless the script has. Whatever it has changed in TVM is still in force."""
        if subject.failure or (subject.library is not None and subject.symbol):
            return
        witness, namespace = self._witness, case_namespace()
        witness.note(Checkable(subject.name, case, [Call(case, [])], is_in_hand=True))
        witness.begin(subject)
        witness.on_stage("compile")
        stages = emit.stages(case.built_with(arch=case.build.arch_on(witness.device.card_arch)))
        try:
            execute(stages.define, f"{CASE_FILE} define", namespace)
            execute(stages.compile, f"{CASE_FILE} compile", namespace)
        except Exception as error:
            subject.failure = witness.failure(subject, error, "compile")
        else:
            subject.library, subject.symbol = library_of(namespace["executable"]), "main"
        witness.on_stage("reference")


def _is_its_own_check(call: Call, listing: str) -> bool:
    """It has failed at run time, in the words of one of the module's assertions."""
    got = call.got
    if not (isinstance(got, Outcome) and got.symptom and got.symptom.stage == "run"):
        return False
    words = got.message.partition(": ")[2].strip()
    return bool(words) and any("assert" in line and words in line for line in listing.splitlines())


def _said(sizes: dict[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())
