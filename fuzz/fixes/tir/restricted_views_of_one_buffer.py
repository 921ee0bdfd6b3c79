"""SplitHostDevice gives a kernel one pointer for each view of a buffer, and marks all as noalias.

They become `__restrict__`, so NVRTC moves a load through one above a store through another.
"""

from typing import Any

import tvm
from tvm import tirx

from fuzz.fixes.kit import after_pass, nodes
from fuzz.fixes.tir._statements import prim_functions

ENTRY = "684590"
FAULT = ("src/tirx/transform/split_host_device.cc", "HostDeviceSplitter::SplitDeviceFunc")


@after_pass("tvm.tirx.transform:SplitHostDevice", of=tvm.IRModule)
def without_the_promise(mod: Any) -> Any:
    functions = prim_functions(mod).values()
    for name in {name for each in functions for name in _launched_with_aliases(each)}:
        mod = mod.clone()
        mod[name] = mod[name].without_attr("tirx.noalias")
    return mod


def _launched_with_aliases(function: Any) -> list[str]:
    calls = [each for each in nodes(function, tvm.ir.Call) if isinstance(each.op, tvm.ir.Op)]
    launches = [each for each in calls if each.op.name == "tirx.call_ffi_kernel"]
    data = {each.buffer: each.data for each in nodes(function, tirx.DeclBuffer) if launches}

    def owner(pointer: Any) -> Any:
        is_data = isinstance(pointer, tvm.ir.Call) and pointer.op.name == "tirx.buffer_data"
        return owner(data.get(pointer.args[0])) or (pointer.args[0],) if is_data else None

    def has_aliases(launch: Any) -> bool:
        owners = [*filter(None, map(owner, launch.args))]
        return len({*owners}) < len(owners)

    return [each.args[0].value for each in launches if has_aliases(each)]
