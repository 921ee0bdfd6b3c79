"""The PyTorch importer's decomposed instance_norm needs a constant batch.

The decomposition folds the batch into the channels, whose number the importer converts to an int.
"""

from typing import Any

from tvm import relax

from fuzz.fixes.torch._helpers import AtenCall, are_constant, around_aten, with_weight_and_bias

ENTRY = "dec339"
FAULT = (
    "python/tvm/relax/frontend/torch/exported_program_translator.py",
    "ExportedProgramImporter._batch_norm_legit_no_stats",
)


@around_aten(
    "_native_batch_norm_legit.no_stats", when=lambda call: not are_constant(call.shape("input")[1])
)
def with_symbolic_weights(convert: Any, call: AtenCall) -> Any:
    shape = call.shape("input")
    whole = with_weight_and_bias(call, shape[1:2])
    tensors = (whole[name] for name in ("input", "weight", "bias"))
    axes = [0, *range(2, len(shape))]
    return call.emit(
        relax.op.nn.instance_norm(*tensors, channel_axis=1, axes=axes, epsilon=call["eps"])
    )
