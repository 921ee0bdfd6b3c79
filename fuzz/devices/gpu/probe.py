"""Prints what the CUDA driver sees, as JSON.

A process of its own, since one that has initialised CUDA cannot hand it to a fork.
"""

import ctypes
import json
import sys
from pathlib import Path

# Numbers from cuda.h.
_STUB_LIBRARY, _NO_DEVICE = 34, 100
_ATTRIBUTES = {"compute_mode": 20, "major": 75, "minor": 76}


def _survey() -> dict[str, object]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        has_card = any(Path("/dev").glob("nvidia[0-9]*"))
        return {"problem": str(error)} if has_card else {"absence": "no NVIDIA driver is installed"}

    def check(function: str, status: int) -> None:
        if status:
            name = ctypes.c_char_p()
            driver.cuGetErrorName(status, ctypes.byref(name))
            raise RuntimeError(f"{function} gave {name.value.decode() if name.value else status}")

    def number(function: str, *arguments: int) -> int:
        out = ctypes.c_int()
        check(function, driver[function](ctypes.byref(out), *arguments))
        return out.value

    def free_bytes(device: int) -> int:
        context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
        # A card that has no room for a context has none for a sandbox either.
        if not driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            driver.cuCtxSetCurrent(context)
            driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        return free.value

    def card(ordinal: int) -> dict[str, object]:
        device, name = number("cuDeviceGet", ordinal), ctypes.create_string_buffer(256)
        check("cuDeviceGetName", driver.cuDeviceGetName(name, len(name), device))
        free = free_bytes(device) if "--memory" in sys.argv else 0
        return {"name": name.value.decode(), "free_bytes": free} | {
            key: number("cuDeviceGetAttribute", which, device) for key, which in _ATTRIBUTES.items()
        }

    if (status := driver.cuInit(0)) in (_STUB_LIBRARY, _NO_DEVICE):
        return {}
    check("cuInit", status)
    cards = [card(ordinal) for ordinal in range(number("cuDeviceGetCount"))]
    return {"cuda": number("cuDriverGetVersion"), "cards": cards}


if __name__ == "__main__":
    try:
        print(json.dumps(_survey()))
    except RuntimeError as failure:
        print(json.dumps({"problem": str(failure)}))
