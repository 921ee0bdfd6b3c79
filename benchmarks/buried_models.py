"""Buries each failing ONNX model in 20 harmless operators, and reduces it again.

python -m benchmarks.buried_models MODEL.onnx...
"""

import statistics
import sys
import time
from pathlib import Path

from onnx import helper

from fuzz.cli.readers.onnx_files import read_case
from fuzz.sandbox.client import Sandbox
from generators.programs.onnx import OnnxModel
from oracles.outcome import Setup
from triage.matching import Known
from triage.pipeline import investigate

STOCK = Setup(fixes=False)
HALF = 10


def negations(source, result):
    """An even number, which leaves every value as it was."""
    names = [source, *(f"{result}_step{n}" for n in range(HALF - 1)), result]
    return [helper.make_node("Neg", [names[n]], [names[n + 1]]) for n in range(HALF)]


def buried(case):
    model = case.program.proto()
    graph, first = model.graph, case.inputs[0].name
    last = graph.output[0].name
    for node in graph.node:
        node.input[:] = ["fed" if name == first else name for name in node.input]
    graph.output[0].name = "result"
    nodes = [*negations(first, "fed"), *graph.node, *negations(last, "result")]
    del graph.node[:]
    graph.node.extend(nodes)
    return case.but(program=OnnxModel.of(model))


def main():
    times = []
    with Sandbox() as sandbox:
        for path in map(Path, sys.argv[1:]):
            case = read_case(path, None)
            if not (outcome := sandbox.judge(case, STOCK)).symptom:
                continue
            alone = investigate(case, outcome, STOCK, sandbox, Known())[0].signature
            start, case = time.monotonic(), buried(case)
            if not (outcome := sandbox.judge(case, STOCK)).symptom:
                print(f"{path.stem}: {outcome} when buried", flush=True)
                continue
            finding = investigate(case, outcome, STOCK, sandbox, Known())[0]
            times.append(time.monotonic() - start)
            same = "same signature" if finding.signature == alone else f"NOW {finding.signature}"
            print(f"{path.stem}: {finding.nodes} operators, {times[-1]:.0f} s, {same}", flush=True)
    print(f"median {statistics.median(times):.0f} s")


if __name__ == "__main__":
    main()
