"""The part of TVM that a culprit lies in. One person can read all the findings of a part."""

import re

# The first that fits the culprit and its file.
_PARTS = {
    "NVIDIA's ptxas": "^ptxas",
    "the ONNX importer": "^importer|frontend/onnx",
    "the PyTorch importer": "^torch importer|frontend/torch",
    "the simplifier": "^Analyzer|src/(arith|sym)/",
    "dlight and the default schedules": "^(dlight|ApplyDefaultSchedule|DefaultGPUSch|MetaSchedule)",
    "the schedule primitives": "^schedule",
    "the Relax operators": "^(LegalizeOps|IR construction)|topi/|relax/op/",
    "CUDA code generation": "^code generation",
    "the runtime": "^runtime",
    "the Relax passes": "relax/",
    "the TIR passes": "tirx?/",
}


def part_of(culprit: str, file: str) -> str:
    return next((part for part, way in _PARTS.items() if re.search(way, f"{culprit} {file}")), "")
