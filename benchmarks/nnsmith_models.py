"""Writes NNSmith's ONNX models, each with its feed. `benchmarks.peer` runs this.

python -m benchmarks.nnsmith_models FOLDER SEED COUNT
"""

import functools
import random
import resource
import sys
from pathlib import Path

import numpy as np
import onnx
import torch
from nnsmith.graph_gen import model_gen
from nnsmith.materialize.onnx import ONNXModelCPU
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed

# Its default of 65,536 would spend its time in the simulator. This is our usual bound.
MOST_ELEMENTS = 4096
# Now and then, the making of one model would take all of the machine's memory.
MOST_BYTES = 2 * 2**30


def main():
    folder, seed, count = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    torch.set_num_threads(1)
    # NNSmith's networks predate torch's default exporter.
    torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
    operators = auto_opset(ONNXModelCPU)
    set_seed(seed)
    for index in range(count):
        try:
            graph = model_gen(
                opset=operators,
                method="symbolic-cinit",
                seed=random.getrandbits(32),
                max_nodes=5,
                max_elem_per_tensor=MOST_ELEMENTS,
            )
            model = ONNXModelCPU.from_gir(graph.make_concrete())
            model.refine_weights()
            feed = model.make_oracle().input
        except Exception as error:  # Its own loop goes on from these too.
            print(f"model {index}: {error!r}"[:200], file=sys.stderr)
            continue
        used = {each.name for each in model.native_model.graph.input}
        onnx.save(model.native_model, folder / f"{index:05}.onnx")
        np.savez(folder / f"{index:05}.npz", **{name: feed[name] for name in used})


if __name__ == "__main__":
    main()
