"""What a script that builds nothing leaves to be checked."""

from collections.abc import Iterator
from typing import Any

import tvm
from tvm import relax, s_tir, tirx

from fuzz.tvm.options import require_config
from fuzz.tvm.scripts.builds import build_of, foreign
from fuzz.tvm.scripts.lineage import Lineage, are_same
from fuzz.tvm.scripts.subjects import ON_DEVICE, Subject, entries, own_target
from generators import emit
from generators.build import Build
from generators.handling import Handling


def left_behind(
    variables: dict[str, Any], lineage: Lineage, arch: str, config: dict[str, Any]
) -> Iterator[Subject]:
    """Built as the script's `ARCH`, `CONFIG` and `TIR_PIPELINE` say, unless the user says else."""
    build = Build(arch=variables.get("ARCH") or Build().arch, config=variables.get("CONFIG") or {})
    build = build.but(arch=arch or build.arch, config=build.config | config)
    require_config(build.config)
    pipeline = variables.get("TIR_PIPELINE")
    options = {"tir_pipeline": repr(pipeline)} if pipeline else {}
    found = {name: mod for name, value in variables.items() if (mod := _as_module(value))}
    found = found or {f"result {n}": _as_module(each) for n, each in enumerate(lineage.latest(), 1)}
    seen: list[Any] = []
    # Whole modules first, so that a function which is a part of one is not checked twice.
    for variable, mod in sorted(found.items(), key=lambda pair: -len(pair[1].functions)):
        if any(are_same(mod, other) for other in seen):
            continue
        seen += [mod, *map(tvm.IRModule.from_expr, mod.functions.values())]
        for name in (names := [name for name in entries(mod) if not _is_a_piece(mod[name])]):
            label = f"{variable}.{name}" if names[1:] else variable
            handling, obstacle, built = Handling(options=options), "", build
            if own := own_target(mod, name):
                wanted, llvm = build_of(own)
                built = build.but(arch=wanted.arch, attributes=wanted.attributes)
                handling, obstacle = handling.but(llvm=llvm), foreign(own)
            is_for_cuda = not (handling.llvm or obstacle)
            if (
                is_for_cuda
                and isinstance(mod[name], tirx.PrimFunc)
                and not ON_DEVICE.search(mod.script())
            ):
                handling = handling.but(passes=(emit.DEFAULT_SCHEDULE,))
                why = "it binds no thread, and has no block that dlight could bind"
                obstacle = why * ("block(" not in mod.script().replace('block("root")', ""))
            yield Subject(label, mod, name, lineage.of(mod), built, handling, obstacle)


def _as_module(value: Any) -> Any:
    if isinstance(value, tirx.PrimFunc | relax.Function):
        return tvm.IRModule({"main": value.with_attr("global_symbol", "main")})
    if isinstance(value, s_tir.Schedule):
        return value.mod
    if isinstance(value, relax.BlockBuilder):
        return value.get()
    return value if isinstance(value, tvm.IRModule) else None


def _is_a_piece(function: Any) -> bool:
    """A tensor intrinsic's half, or what is left of a function once it has been lowered."""
    types = [getattr(each, "ty", None) for each in function.params]
    is_intrinsic = any(getattr(ty, "storage_scope", "global") not in ("", "global") for ty in types)
    return is_intrinsic or "calling_conv" in (function.attrs or {})
