"""The part of TVM that a culprit lies in. One person can read all the findings of a part."""

import re

# By its first bad step and, where that says nothing, by its file.
_PARTS = {
    "NVIDIA's ptxas": ("ptxas", "ptxas"),
    "the ONNX importer": ("importer", "frontend/onnx"),
    "the PyTorch importer": ("torch importer", "frontend/torch"),
    "the simplifier": ("Analyzer", "src/(arith|sym)/"),
    "dlight and the default schedules": (
        "dlight|ApplyDefaultSchedule|DefaultGPUSch|MetaSchedule",
        "dlight/|meta_schedule/|default_gpu_schedule",
    ),
    "the schedule primitives": ("schedule", "s_tir/schedule/"),
    "the Relax operators": ("LegalizeOps|IR construction", "topi/|/op/|legalize_ops/|gpu_generic/"),
    "CUDA code generation": ("code generation", "codegen_(c|source)|intrin_rule|nvcc"),
    "the LLM kernels": ("LLM", "nn/llm/"),
    "TIRx's tile primitives": ("TIRx", "tile_primitive/"),
    "the runtime": ("runtime", "runtime/"),
    "the Relax passes": ("the Relax passes", "relax/"),
    "the TIR passes": ("the TIR passes", "tirx?/"),
}


def part_of(culprit: str, file: str) -> str:
    by_step = (part for part, (step, _) in _PARTS.items() if re.match(step, culprit))
    by_file = (part for part, (_, path) in _PARTS.items() if re.search(path, file))
    return next(by_step, "") or next(by_file, "")
