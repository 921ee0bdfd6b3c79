from tvm import relax
from tvm.relax.frontend.onnx import onnx_frontend

onnx_frontend.Neg._impl_v13 = classmethod(lambda cls, bb, inputs, *rest: relax.op.abs(inputs[0]))
