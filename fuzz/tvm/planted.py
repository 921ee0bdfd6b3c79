"""Patches that give TVM a bug, by the kind of finding that each must cause."""

_PLANT = """
import ctypes, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    return {}
"""
PLANTED = {
    "wrong-result": _PLANT.format("code.replace('] = ', '] = 1.0f + ')"),
    "crash": _PLANT.format("ctypes.string_at(0)"),
}
