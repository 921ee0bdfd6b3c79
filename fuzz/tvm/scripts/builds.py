"""Watches what a script builds."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

import tvm
from tvm import relax, tirx

from fuzz.tvm.mirror import Mirror
from fuzz.tvm.scripts.libraries import Libraries, library_of
from fuzz.tvm.scripts.lineage import Lineage
from fuzz.tvm.scripts.subjects import (
    ON_DEVICE,
    UNBOUND,
    Subject,
    Witness,
    entries,
    own_target,
    script_lines,
)
from generators.build import Build
from generators.handling import Handling
from oracles.interpreter.ir import Node
from triage.classify.mistakes import is_authors
from triage.classify.tracebacks import Raised


class Builds:
    def __init__(self, lineage: Lineage, libraries: Libraries, witness: Witness, arch: str) -> None:
        """`arch`, if there is one, takes the place of the script's."""
        self.subjects: list[Subject] = []
        # Those whose build has failed by the script's own mistake.
        self.mistaken: list[Subject] = []
        self._lineage, self._libraries, self._witness = lineage, libraries, witness
        self._arch, self._count = arch, 0
        self._at_lines: Counter[int] | None = None

    def begin_test(self) -> None:
        """A test's builds have the same names, whichever tests and fixtures have run before it."""
        self._at_lines = Counter()

    def install(self) -> None:
        self._lineage.hook(relax, "build", self._built)
        self._lineage.hook(tirx, "build", self._built)

    def _built(self, call: Callable[..., Any], given: dict[str, Any]) -> Any:
        mod = given["mod"]
        mod = tvm.IRModule.from_expr(mod) if isinstance(mod, tirx.PrimFunc) else mod
        if not isinstance(mod, tvm.IRModule):
            return call()
        target = tvm.target.Target(given["target"] or tvm.target.Target.current() or "llvm")
        changes = {}
        if self._arch and target.kind.name == "cuda":
            target = tvm.target.Target(json.loads(str(target)) | {"arch": self._arch})
            changes = {"target": target}
        subjects = self._subjects_of(mod, target, given)
        for subject in subjects:
            self._witness.announce(subject)
            self._witness.begin(subject)
        try:
            built = call(**changes)
        except Exception as error:
            raised = Raised.of(error)
            for subject in subjects:
                # The usual pipeline has to bind every loop. Elsewhere, that is the author's job.
                is_usual = not (subject.handling.options or subject.is_kernel)
                subject.failure = self._witness.failure(subject, error, "compile")
                subject.error = error
                is_tvms = (is_usual and raised.raised_by == "tvm") or not is_authors(raised, True)
                (self.subjects if is_tvms else self.mistaken).append(subject)
            raise
        for subject in subjects:
            subject.library = library_of(built)
        self.subjects += subjects
        self._libraries.remember(built, subjects)
        return built

    def _subjects_of(self, mod: Any, target: Any, given: dict[str, Any]) -> list[Subject]:
        is_kernels = all(isinstance(each, tirx.PrimFunc) for each in mod.functions.values())
        is_unbound = is_kernels and not ON_DEVICE.search(mod.script())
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
        place, subjects = self._place(), []
        for name in entries(mod):
            build, llvm = build_of(own := own_target(mod, name) or target)
            handling = Handling(options=dict(sorted(options.items())), llvm=llvm)
            kind = own.kind.name
            obstacle = UNBOUND * is_unbound if kind == "cuda" else foreign(own)
            label = f"{name} ({place}, {kind})"
            subjects.append(Subject(label, mod.clone(), name, past, build, handling, obstacle))
        return subjects

    def _place(self) -> str:
        line = next(iter(script_lines()), 0)
        if self._at_lines is None:
            self._count += 1
            return f"build {self._count}, line {line}"
        self._at_lines[line] += 1
        return f"line {line}" + f", build {self._at_lines[line]}" * (self._at_lines[line] > 1)


def foreign(target: Any) -> str:
    """Why nothing that is built for it can be judged, if that is so."""
    return f"it is built for {target.kind.name}" * (target.kind.name not in ("cuda", "llvm"))


def build_of(target: Any) -> tuple[Build, dict[str, Any] | None]:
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
