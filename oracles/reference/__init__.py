"""The references that judge a program's outputs. Each kind of program names one."""

from oracles.reference import by_computation, by_llvm, by_meaning, by_numpy, by_onnx
from oracles.reference.oracle import Judgement, Oracle

ORACLES = {
    "numpy": Oracle(by_numpy.judge, by_numpy.bounds),
    "onnx": Oracle(by_onnx.judge, by_onnx.bounds, by_onnx.accepts),
    "llvm": Oracle(by_llvm.judge),
    "meaning": Oracle(by_meaning.judge, by_meaning.bounds, by_meaning.accepts),
    "computed": Oracle(by_computation.judge, by_computation.bounds, by_computation.accepts),
    "itself": Oracle(lambda *given: Judgement(by=("its own checks",))),
}
