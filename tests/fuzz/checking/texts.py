"""Pieces of scripts."""

IMPORTS = """\
import numpy as np
import tvm
from tvm import relax, s_tir, te
"""
KERNEL = """
@T.prim_func(s_tir=True)
def rounded(scale: T.float32, a: T.Buffer((8,), "float32"), b: T.Buffer((8,), "float32")):
    for i in T.thread_binding(8, thread="threadIdx.x"):
        b[i] = T.floor(a[i] * scale)
"""
BUILDS = f"""{KERNEL}
if __name__ == "__main__":
    with tvm.transform.PassContext(config={{"tirx.disable_vectorize": True}}):
        built = tvm.compile(rounded, {{"kind": "cuda", "arch": "sm_86", "max_num_threads": 64}})
    a, b = np.linspace(-2, 2, 8, dtype="float32"), tvm.runtime.empty((8,), "float32", tvm.cuda())
    built(3.0, tvm.runtime.tensor(a, tvm.cuda()), b)
"""
GRAPH = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.floor(x)
"""
# Defines `vm`, and `up` to make its argument.
MACHINE = """
built = tvm.compile(Module, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))
vm = relax.VirtualMachine(built, tvm.cuda())
up = lambda value: tvm.runtime.tensor(np.full(4, value, "float32"), tvm.cuda())
"""
# The first is wrong for any fraction, and the second only for a negative one.
CEILS = """
@tvm.ir.register_op_attr("relax.floor", "FLegalize", level=20)
def legalised(builder, call):
    return builder.call_te(tvm.topi.ceil, call.args[0])
"""
TRUNCATES = """
@tvm.register_global_func("tvm_callback_cuda_postproc", override=True)
def edited(code, target):
    return code.replace("floorf(", "truncf(")
"""
