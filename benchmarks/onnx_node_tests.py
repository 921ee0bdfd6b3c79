"""Runs the node tests that ship in the onnx package through `tvm-fuzz check`.

    python -m benchmarks.onnx_node_tests FOLDER [OPTION...]

It takes those that are not expanded and have only plain numpy tensors, writes them to FOLDER, and
leaves the verdicts there in verdicts.jsonl.
"""

import json
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def is_plain(value):
    return (
        isinstance(value, np.ndarray | np.generic)
        and value.dtype.kind in "biuf"
        and value.dtype.isbuiltin == 1
    )


def write_models(folder):
    for test in collect_testcases(None):
        inputs, outputs = test.data_sets[0]
        if "_expanded" not in test.name and all(map(is_plain, [*inputs, *outputs])):
            path = folder / f"{test.name}.onnx"
            onnx.save(test.model, path)
            names = [value.name for value in test.model.graph.input]
            np.savez(path.with_suffix(".npz"), **dict(zip(names, inputs, strict=True)))
            yield path


def main():
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    models = list(write_models(folder))
    with (folder / "verdicts.jsonl").open("w") as verdicts:
        command = [Path(sys.executable).with_name("tvm-fuzz"), "check", "--json"]
        subprocess.run([*command, *sys.argv[2:], *models], stdout=verdicts, check=False)
    lines = map(json.loads, (folder / "verdicts.jsonl").read_text().splitlines())
    print(
        len(models), "models:", dict(Counter(line.get("kind", line["verdict"]) for line in lines))
    )


if __name__ == "__main__":
    main()
