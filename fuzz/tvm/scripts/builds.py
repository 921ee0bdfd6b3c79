"""Watches what a script builds, and the arguments that it calls that with."""

import functools
import json
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
import tvm_ffi
import wrapt
from tvm import relax, tirx

from fuzz.tvm.mirror import Mirror
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.signature import CannotFeed, Signature
from fuzz.tvm.scripts.subjects import ON_DEVICE, Subject, entries
from generators import dtypes
from generators.build import Build
from generators.handling import Handling
from oracles.interpreter.ir import Node
from triage.classify.mistakes import is_authors
from triage.classify.tracebacks import Raised

# Of one function. Further calls are mostly a benchmark's loop.
_CALLS_KEPT = 4
_UNBOUND = "it binds no thread"


class Builds:
    """Hears of each build and each call before it is made, in case the process dies of it."""

    def __init__(self, lineage: Lineage, announce: Callable[[Subject], None]) -> None:
        self.subjects: list[Subject] = []
        self.has_called, self._count = False, 0
        # An error that a call with the wrong arguments has raised.
        self.misuse: BaseException | None = None
        self._lineage, self._announce = lineage, announce
        self._by_library: dict[int, tuple[Any, list[Subject]]] = {}

    def install(self) -> None:
        self._lineage.hook(relax, "build", self._built)
        self._lineage.hook(tirx, "build", self._built)
        self._lineage.hook(relax.VirtualMachine, "__init__", self._machine_made)
        wrapt.wrap_function_wrapper(tvm_ffi.Module, "get_function", self._function_taken)
        wrapt.wrap_function_wrapper(tvm.runtime, "empty", _zeroed)

    def _built(self, call: Callable[[], Any], given: dict[str, Any]) -> Any:
        mod = given["mod"]
        mod = tvm.IRModule.from_expr(mod) if isinstance(mod, tirx.PrimFunc) else mod
        if not isinstance(mod, tvm.IRModule):
            return call()
        target = tvm.target.Target(given["target"] or tvm.target.Target.current() or "llvm")
        build, llvm = _build_of(target)
        obstacle = f"it is built for {target.kind.name}" * (
            target.kind.name not in ("cuda", "llvm")
        )
        is_kernels = all(isinstance(each, tirx.PrimFunc) for each in mod.functions.values())
        if is_kernels and target.kind.name == "cuda" and not ON_DEVICE.search(mod.script()):
            obstacle = _UNBOUND
        options, past = {}, self._lineage.of(mod)
        for name in given.keys() & {"relax_pipeline", "tir_pipeline", "pipeline", "exec_mode"}:
            value = given[name]
            spelled = repr(value) if isinstance(value, str | None) else None
            if isinstance(value, tvm.transform.Pass):
                spelled = self._lineage.spelling(value)
            if spelled is None:
                # Only the script has this pipeline, so the case begins where that ends.
                with target:
                    mod, spelled = value(mod.clone()), "None"
            if spelled not in ("'default'", "'bytecode'"):
                options["tir_pipeline" if name == "pipeline" else name] = spelled
        handling = Handling(options=dict(sorted(options.items())), llvm=llvm)
        self._count += 1
        place = f"build {self._count}, line {_line()}, {target.kind.name}"
        subjects = [
            Subject(f"{name} ({place})", mod.clone(), name, past, build, handling, [], obstacle)
            for name in entries(mod)
        ]
        for subject in subjects:
            self._announce(subject)
        try:
            built = call()
        except Exception as error:
            # The usual pipeline has to bind every loop. Elsewhere, that is the author's job.
            is_usual = not options and any(isinstance(mod[n], relax.Function) for n in entries(mod))
            if is_usual or not is_authors(Raised.of(error), is_in_a_step=True):
                self.subjects += subjects
            raise
        self.subjects += subjects
        self._remember(built, subjects)
        return built

    def _remember(self, built: Any, subjects: list[Subject]) -> None:
        # The library is kept too, so that no other gets its address.
        library = _library(built)
        self._by_library[library.__chandle__()] = library, subjects

    def _subjects_of(self, built: Any) -> list[Subject]:
        return self._by_library.get(_library(built).__chandle__(), (None, []))[1]

    def _machine_made(self, call: Callable[[], Any], given: dict[str, Any]) -> None:
        call()
        machine, subjects = given["self"], self._subjects_of(given["rt_mod"])
        self._remember(machine.module, subjects)
        set_input = machine._set_input

        def watched(name: str, *arguments: Any) -> Any:
            chosen = (each for each in subjects if each.function == name)
            return self._called(next(chosen, None), functools.partial(set_input, name), *arguments)

        machine._set_input = watched

    def _function_taken(self, real: Any, library: Any, arguments: Any, options: Any) -> Any:
        function, name = real(*arguments, **options), next(iter(arguments), None)
        subjects = self._subjects_of(library)
        chosen = [
            each for each in subjects if name in (each.function, "main" * (len(subjects) == 1))
        ]
        return functools.partial(self._called, chosen[0], function) if chosen else function

    def _called(self, subject: Subject | None, function: Any, *arguments: Any) -> Any:
        self.has_called, is_misuse = True, False
        if subject and subject.obstacle == _UNBOUND:
            # TVM would let the host follow the device's pointers.
            self.misuse = ValueError(f"{subject.function} is built for CUDA, but {_UNBOUND}")
            raise self.misuse
        if subject and len(subject.calls) < _CALLS_KEPT:
            device = tvm.cpu() if subject.handling.llvm else tvm.cuda()
            try:
                signature = Signature(subject.mod[subject.function])
                arrays = signature.read(arguments, device.dlpack_device_type())
            except CannotFeed:
                pass
            else:
                is_misuse = arrays is None
                if arrays is not None and not any(_are_equal(arrays, c) for c in subject.calls):
                    subject.calls.append(arrays)
                    self._announce(subject)
        try:
            with self._lineage.in_tvm():
                return function(*arguments)
        except Exception as error:
            self.misuse = error if is_misuse else None
            raise


def _library(built: Any) -> Any:
    return built.mod if isinstance(built, tvm.runtime.Executable) else built


def _are_equal(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(a.shape == b.shape and a.tobytes() == b.tobytes() for a, b in pairs)


def _zeroed(real: Any, instance: Any, arguments: Any, options: Any) -> Any:
    """What a script passes is read before the call, its outputs too, and must be defined."""
    tensor = real(*arguments, **options)
    if str(tensor.dtype) in ("bool", *dtypes.NUMERIC, *dtypes.FLOAT8):
        tensor.copyfrom(np.zeros(tensor.shape, dtypes.numpy_dtype(str(tensor.dtype))))
    return tensor


def _line() -> int:
    return next(
        (f.lineno or 0 for f in traceback.extract_stack()[::-1] if f.filename == "<script>"), 0
    )


def _build_of(target: Any) -> tuple[Build, dict[str, Any] | None]:
    """With the current `PassContext`, and the target itself if it is llvm."""
    context, given = tvm.transform.PassContext.current(), json.loads(str(target))
    build = Build(
        opt_level=min(context.opt_level, 3),
        disabled_passes=tuple(map(str, context.disabled_pass)),
        config={str(key): _plain(Mirror().of(value)) for key, value in context.config.items()},
    )
    least = {key: given[key] for key in ("kind", "arch") if key in given}
    usual = json.loads(str(tvm.target.Target(least)))
    own = {k: v for k, v in given.items() if k not in ("host", "tag") and v != usual.get(k)}
    if target.kind.name == "llvm":
        return build, least | own
    return build.but(
        arch=given["arch"], attributes=own
    ) if target.kind.name == "cuda" else build, None


def _plain(value: Any) -> Any:
    if isinstance(value, Node):
        return {name: _plain(each) for name, each in value.fields.items()}
    return [*map(_plain, value)] if isinstance(value, tuple) else value
