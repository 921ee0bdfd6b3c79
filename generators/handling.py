"""How a program's author builds and calls it, where that is not left to us."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from pydantic import Field, JsonValue

from generators.frozen import Frozen

# For each parameter "tensor", "scalar" or "shape", or a list of those for a tuple. A tensor of
# "vectors", such as float32x2, is held as an array with a last axis for their lanes.
Layout = Sequence[Any]

# A module written out and read again, as a pass, so that it can be blamed like one.
ROUND_TRIPS = {
    name: f"tvm.transform.module_pass(lambda mod, _: {copy}, opt_level=0, name={name!r})"
    for name, copy in {
        "PrintAndParse": "tvm.script.from_source(mod.script(show_meta=True))",
        "SaveAndLoad": "tvm.ir.load_json(tvm.ir.save_json(mod))",
    }.items()
}


class Handling(Frozen):
    # Python for each pass that is applied first, and for each further argument of `tvm.compile`.
    passes: tuple[str, ...] = ()
    options: dict[str, str] = Field(default_factory=dict)
    # The `PassContext` options that it cannot do without.
    config: dict[str, JsonValue] = Field(default_factory=dict, exclude_if=operator.not_)
    # The target, if it is built for llvm and not for CUDA.
    llvm: dict[str, JsonValue] | None = None
    # None if every parameter is a tensor.
    layout: list[JsonValue] | None = None
    # Why it can only be compiled.
    obstacle: str = ""
    # The importer or library that made it.
    importer: str = ""

    @property
    def pass_names(self) -> list[str]:
        return re.findall(r"(?:transform\.|backend\.|name=')([A-Z]\w+)", " ".join(self.passes))


def arranged(
    layout: Layout | None, values: Iterable[Any], makers: Mapping[str, Callable[[Any], Any]]
) -> list[Any]:
    """The arguments for a call, from one value for each leaf of the layout."""
    remaining = iter(values)

    def make(kind: Any) -> Any:
        if isinstance(kind, str):
            return makers[kind](next(remaining))
        return makers["tuple"]([*map(make, kind)])

    return [*map(makers["tensor"], remaining)] if layout is None else [*map(make, layout)]
