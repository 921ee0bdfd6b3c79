"""Makes plain-data cases of a function that a script has built, so that they outlive the script."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm import relax

from fuzz.feeds import FeedFile
from fuzz.tvm.execution import case_namespace, execute
from fuzz.tvm.meaning import interpreted
from fuzz.tvm.scripts.lineage import are_same
from fuzz.tvm.scripts.references import Reference
from fuzz.tvm.scripts.signature import CannotFeed, Signature
from fuzz.tvm.scripts.subjects import Subject, entries
from generators import emit
from generators.case import Case
from generators.inputs import Input
from generators.programs.module import Module, Recorded, RelaxModule, TirModule
from oracles.interpreter import Output
from oracles.reference.by_meaning import recorded
from oracles.simulator.faults import Fault, OutOfSteps
from triage.classify.tracebacks import CASE_FILE

# Past this, weights make up the text, and TVM's own JSON is quicker to read.
_LONGEST_SCRIPT = 200_000


def as_it_stands(subject: Subject) -> Case:
    """With the arguments of its latest call, and nothing of its past."""
    program = _program(alone(subject.mod, subject.function), subject)
    if not subject.calls:
        how = program.how.but(obstacle="the script ended before it was called")
        return Case(program=program.but(how=how), inputs=(), build=subject.build)
    return _case(program, subject, Signature(subject.mod[subject.function]), subject.calls[-1])


def cases_of(subject: Subject, reference: Reference, feed: FeedFile | None) -> Iterator[Case]:
    """One for each of its calls, or one with inputs that are made."""
    past, mod = subject.past, alone(subject.mod, subject.function)
    names = [var.name_hint for var in past.original.get_global_vars()]
    name = subject.function if subject.function in names or names[1:] else names[0]
    original = alone(past.original, name) if name in names else mod
    retraced = _retraced(original, name, mod, subject)
    program = retraced or _program(mod, subject)
    try:
        signature = Signature(original["main"])
        calls = subject.calls or [_chosen(original, signature, subject, reference, feed)]
    except CannotFeed as error:
        how = program.how.but(obstacle=str(error))
        yield Case(program=program.but(how=how), inputs=(), build=subject.build)
        return
    for arrays in calls:
        meant = interpreted(original, signature.layout, arrays)
        values = _recorded(original["main"], signature, subject, reference, arrays)
        if not (values or retraced or isinstance(meant, Exception)):
            values = recorded("its original", meant)
        known = program.but(recorded=values, is_sound=not isinstance(meant, Exception))
        yield _case(known, subject, signature, arrays)


def _case(
    program: Module, subject: Subject, signature: Signature, arrays: Sequence[np.ndarray]
) -> Case:
    names = [each.name for each in signature.parameters]
    names = [name if names.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(names)]
    return Case(
        program=program.but(how=program.how.but(layout=signature.layout)),
        inputs=tuple(map(Input.of, names, arrays)),
        build=subject.build,
    )


def _recorded(
    function: Any,
    signature: Signature,
    subject: Subject,
    reference: Reference,
    arrays: Sequence[np.ndarray],
) -> Recorded | None:
    imported = subject.past.imported
    if (outputs := reference.outputs(function, signature, arrays, bool(imported))) is not None:
        return recorded("its reference", outputs)
    if imported is None or not isinstance(function, relax.Function):
        return None
    count = len(arrays) - len(imported.weights)
    is_same_model = count >= 0 and all(map(np.array_equal, arrays[count:], imported.weights))
    by_model = imported.evaluate(arrays[:count]) if is_same_model else None
    return None if by_model is None else recorded(imported.by, by_model)


def _chosen(
    original: Any,
    signature: Signature,
    subject: Subject,
    reference: Reference,
    feed: FeedFile | None,
) -> list[np.ndarray]:
    """The first inputs that keep every index in range and every result a number."""
    weights = subject.past.imported.weights if subject.past.imported else ()
    given = dict(enumerate(weights, len(signature.parameters) - len(weights)))
    has_reference = reference.fits(original["main"], signature) or subject.past.imported
    ranked, is_interpreted = [], True
    for arrays in signature.made(
        (given if min(given, default=0) >= 0 else {}) | signature.fed(feed)
    ):
        meant = interpreted(original, signature.layout, arrays) if is_interpreted else OutOfSteps()
        is_interpreted = not isinstance(meant, OutOfSteps)
        values = _recorded(original["main"], signature, subject, reference, arrays)
        outputs = [each.array() for each in values.outputs] if values else _arrays(meant)
        is_taken = bool(values) if has_reference else not isinstance(meant, Exception)
        flaws = not is_taken, isinstance(meant, Fault), not all(map(_is_finite, outputs))
        if not any(flaws):
            return arrays
        ranked.append((flaws, arrays))
    flaws, arrays = min(ranked, key=lambda pair: pair[0])
    has_integers = any(array.dtype.kind in "iu" for array in arrays)
    # Where nothing can tell, small integers are the likeliest to be valid indices.
    return ranked[-2][1] if has_integers and (flaws[0] or flaws[1]) else arrays


def _arrays(meant: Sequence[Output] | Exception) -> list[np.ndarray]:
    return [] if isinstance(meant, Exception) else [each.array for each in meant]


def _is_finite(array: np.ndarray) -> bool:
    return bool(np.isfinite(array.astype("float64")).all())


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
        if (parsed := _defined(program, subject)) and tvm_ffi.structural_equal(parsed["mod"], mod):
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
