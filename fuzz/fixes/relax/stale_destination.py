"""UpdateVDevice replaces a device in the module's table, but leaves the old one in `to_vdevice`.

The tensor is still sent there, and the printed module does not parse. The type of a variable that
nothing uses keeps the old device too.
"""

from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from fuzz.fixes.kit import after_pass
from fuzz.fixes.relax._bindings import bound_values, is_relax_call, rebound

ENTRY = "f4ba2c"
FAULT = "src/relax/transform/update_vdevice.cc", "VDeviceMutator::VisitExpr"


@after_pass("tvm.relax.transform:UpdateVDevice", of=tvm.IRModule)
def to_the_new_device(mod: Any, new_vdevice: Any, *_: Any, **__: Any) -> Any:
    def is_listed(device: Any) -> bool:
        # A device's own `same_as` recurses for ever, and its `==` misses the difference.
        return any(tvm_ffi.Object.same_as(device, each) for each in mod.global_infos["vdevice"])

    def redirect(builder: Any, call: Any) -> Any:
        return relax.op.to_vdevice(call.args[0], new_vdevice)

    for name, function in mod.functions_items():
        values = bound_values(function) if isinstance(function, relax.Function) else {}
        stale = [
            variable
            for variable, call in values.items()
            if is_relax_call(call, "to_vdevice") and not is_listed(call.attrs.dst_vdevice)
        ]
        if stale:
            mod = mod.clone()
            mod[name] = tvm_ffi.structural_map(
                rebound(function, dict.fromkeys(stale, redirect)),
                (type(new_vdevice), lambda device: device if is_listed(device) else new_vdevice),
            )
    return mod
