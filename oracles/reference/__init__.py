"""The references that judge a program's outputs. Each kind of program names one."""

from oracles.reference import by_llvm, by_numpy, by_onnx
from oracles.reference.oracle import Oracle

ORACLES: dict[str, Oracle] = {"numpy": by_numpy, "onnx": by_onnx, "llvm": by_llvm}
