"""The PyTorch importer turns linspace into arange, whose step is 0 where the two ends are equal."""

from typing import Any

from fuzz.fixes.torch._helpers import AtenCall, around_aten

ENTRY = "83a4b8"
FAULT = (
    "python/tvm/relax/frontend/torch/base_fx_graph_translator.py",
    "BaseFXGraphImporter._linspace",
)


def _has_no_step(call: AtenCall) -> bool:
    start, end = call["start"], call["end"]
    return (
        isinstance(start, int | float)
        and isinstance(end, int | float)
        and start == end
        and call["steps"] != 1
    )


@around_aten("linspace", when=_has_no_step)
def as_full(convert: Any, call: AtenCall) -> Any:
    return call.convert_as("full.default", [call["steps"]], call["start"])
