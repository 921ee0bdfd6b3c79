"""Makes plain-data cases of a function that a script has built, so that they outlive the script."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import tvm
from tvm import relax

from fuzz.tvm.execution import case_namespace, execute
from fuzz.tvm.meaning import interpreted
from fuzz.tvm.scripts.lineage import are_equal, are_same
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.subjects import Subject, entries
from fuzz.tvm.scripts.widths import with_widths
from generators import emit
from generators.case import Case
from generators.inputs import Input
from generators.programs.module import Module, Recorded, RelaxModule, TirModule
from oracles.interpreter import Output
from oracles.reference.by_meaning import recorded
from triage.classify.tracebacks import CASE_FILE

# Past this, weights make up the text, and TVM's own JSON is quicker to read.
_LONGEST_SCRIPT = 200_000


def as_it_stands(subject: Subject) -> Module:
    """With nothing of its past."""
    return _program(alone(subject.mod, subject.function), subject)


def case_of(program: Module, subject: Subject, arrays: Sequence[np.ndarray] | str) -> Case[Module]:
    """In place of the arguments there may be the reason why it has none."""
    if isinstance(arrays, str):
        how = program.how.but(obstacle=arrays)
        return Case(program=program.but(how=how), inputs=(), build=subject.build)
    names = [each.name for each in subject.signature.parameters]
    names = [name if names.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(names)]
    return Case(
        program=program.but(how=program.how.but(layout=subject.signature.layout)),
        inputs=tuple(map(Input.of, names, arrays)),
        build=subject.build,
    )


class Meaning:
    """What a function should compute, and its cases."""

    def __init__(self, subject: Subject, reference: Reference) -> None:
        self.subject, self._reference = subject, reference
        past, mod = subject.past, alone(subject.mod, subject.function)
        names = [var.name_hint for var in past.original.get_global_vars()]
        name = subject.function if subject.function in names or names[1:] else names[0]
        self._original = alone(past.original, name) if name in names else mod
        self._retraced = _retraced(self._original, name, mod, subject)
        self.program = self._retraced or _program(mod, subject)
        self._stored = self._original if self._retraced else mod
        # Whether the script's `reference` has taken some of its inputs, and how it has failed.
        self.is_referred, self.complaint = False, ""

    @property
    def has_reference(self) -> bool:
        function, subject = self._original["main"], self.subject
        return self._reference.fits(function, subject.signature) or bool(subject.past.imported)

    def interpreted(self, arrays: Sequence[np.ndarray]) -> Sequence[Output] | Exception:
        return interpreted(self._original, self.subject.signature.layout, arrays)

    def recorded(self, arrays: Sequence[np.ndarray]) -> Recorded | None:
        """By the script's reference, or by the model that it was imported from."""
        function, imported = self._original["main"], self.subject.past.imported
        outputs = self._reference.outputs(function, self.subject.signature, arrays, bool(imported))
        if outputs is not None:
            self.is_referred = True
            return recorded("its reference", outputs)
        if imported is None or not isinstance(function, relax.Function):
            return None
        count = len(arrays) - len(imported.weights)
        is_same_model = count >= 0 and all(map(np.array_equal, arrays[count:], imported.weights))
        by_model = imported.evaluate(arrays[:count]) if is_same_model else None
        return None if by_model is None else recorded(imported.by, by_model)

    def case(self, arrays: Sequence[np.ndarray], *, is_given: bool) -> Case[Module]:
        """`reference` may decline inputs that we have made, but not those that were given."""
        earlier, values = self._reference.error, self.recorded(arrays)
        if is_given and self._reference.error is not earlier:
            self.complaint = self.complaint or self._reference.failure()
        if not (values or self._retraced):
            meant = self.interpreted(arrays)
            values = None if isinstance(meant, Exception) else recorded("its original", meant)
        case = case_of(self.program.but(recorded=values), self.subject, arrays)
        return with_widths(case, self._stored, self._original, self.recorded)


def alone(mod: Any, function: str) -> Any:
    """A module whose `main` is this function, with only what that calls."""
    if entries(mod) == [function] == ["main"] and "global_symbol" in (mod["main"].attrs or {}):
        return mod
    kept, waiting = {}, [mod[function]]
    while waiting:
        words = set(re.findall(r"\w+(?=[(,])", waiting.pop().script().partition("):\n")[2]))
        for var, each in mod.functions_items():
            if var.name_hint in words - {"main"} and var not in kept:
                kept[var] = each
                waiting.append(each)
    main = mod[function].with_attr("global_symbol", "main")
    return tvm.IRModule({**kept, "main": main}, attrs=mod.attrs, global_infos=mod.global_infos)


def _program(mod: Any, subject: Subject) -> Module:
    kind = RelaxModule if isinstance(mod["main"], relax.Function) else TirModule
    imported = subject.past.imported
    how = subject.handling.but(importer=imported.step if imported else "")
    serialised = tvm.ir.save_json(mod)
    if len(serialised) < _LONGEST_SCRIPT or "metadata[" not in mod.script():
        # A printed module has its imports as comments.
        text = re.sub(r"(?m)^# (?=from \S+ import|import )", "", mod.script(show_meta=True))
        program = kind(text=f"{text}\n", how=how)
        if (parsed := _defined(program, subject)) and are_equal(parsed["mod"], mod):
            return program
    return kind(text=f"Module = tvm.ir.load_json({serialised!r})\n", shown=mod.script(), how=how)


def _retraced(original: Any, name: str, mod: Any, subject: Subject) -> Module | None:
    """The original with the script's steps, if those lead to the same module again."""
    past = subject.past
    # A script may register its own intrinsics, which are gone when it has ended.
    if any("tensorize" in line for line in past.schedule):
        return None
    schedule = [line.replace(f'func_name="{name}"', 'func_name="main"') for line in past.schedule]
    program = _program(original, subject).but(schedule=schedule)
    namespace = _defined(program, subject, past.passes)
    if not (namespace and are_same(alone(namespace["mod"], "main"), mod)):
        return None
    return program.but(how=program.how.but(passes=(*past.passes, *program.how.passes)))


def _defined(program: Module, subject: Subject, passes: Sequence[str] = ()) -> dict[str, Any]:
    """Empty if TVM refuses it."""
    namespace, build = case_namespace(), subject.build
    define = emit.stages(Case(program=program, inputs=(), build=build)).define
    try:
        execute(define, f"{CASE_FILE} define", namespace)
        context = build.opt_level, None, build.disabled_passes, None, build.config
        with namespace["target"], tvm.transform.PassContext(*context):
            for step in passes:
                namespace["mod"] = eval(step, namespace)(namespace["mod"])
    except Exception:  # Its printer writes much that its parser does not read.
        return {}
    return namespace
