
import re, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    helpers, marker, kernels = str(code).partition('extern "C" __global__')
    return helpers + marker + re.sub('__activemask\\(\\)', '0xffffu', kernels, count=0)

