"""The PyTorch importer unrolls a GRU or an LSTM over its sequence, whose length may be symbolic.

It then fails with a TypeError, where for a plain RNN it says that this is not supported.
"""

import re

from fuzz.fixes.scene import Scene

ENTRY = "9bbcc1"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._gru_cell_unroll",
)
STEPS = ("torch importer",)


def holds(scene: Scene) -> bool:
    # The import has failed, so there is no IR: the frame that counts the steps stands for it.
    counts_steps = re.search(
        r"in _(gru|lstm)_cell_unroll\n.*range\(seq_len", scene.failure.traceback
    )
    is_symbolic = any(any(each.symbols[:2]) for each in scene.case.inputs)
    is_not_a_number = "cannot be interpreted as an integer" in scene.failure.message
    return bool(counts_steps) and is_symbolic and is_not_a_number
