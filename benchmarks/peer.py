"""Distinct bugs of NNSmith's models and of our cases, at equal processor time.

    uv run --group peer python -m benchmarks.peer FOLDER [--minutes 4] [--seeds 21 22 23]

All go through the same harness. NNSmith is charged for the models that were tried, not for the
spare ones. It writes the plot to FOLDER/peer.svg.
"""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.equal_time import Hunter, compare
from benchmarks.steering import Combinations
from fuzz.cli.readers import onnx_files
from generators.build import Build
from generators.families import draw_case

# More than a hunt gets through in a second, and for how many seconds.
MODELS = 6 * 240


class NNSmith(Hunter):
    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        models, before = folder / f"nnsmith-{seed}", sum(os.times()[2:4])
        command = [sys.executable, "-m", "benchmarks.nnsmith_models", models, seed, MODELS]
        subprocess.run([*map(str, command)], check=True)
        self.paths = sorted(models.glob("*.onnx"))
        self.each_s = (sum(os.times()[2:4]) - before) / len(self.paths)

    def draw(self, index):
        self.extra_cpu_s += self.each_s
        return "nnsmith", onnx_files.read_case(self.paths[index], None)


class OnnxOnly(Hunter):
    """Our cases that are ONNX models, built as a user would with no option."""

    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        families = "onnx", "graph", "zero-extent", "matvec"
        drawn = (draw_case(families, seed, index) for index in itertools.count())
        self.models = (pair for pair in drawn if pair[1].uses_importer)

    def draw(self, index):
        family, case = next(self.models)
        return family, case.but(build=Build(opset=case.build.opset))


def plot(found, cpu_s, path):
    from matplotlib import pyplot, rcParams

    rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6, 3.2), layout="constrained")
    labels = {"Combinations": "tvm-fuzz, everything", "OnnxOnly": "tvm-fuzz, ONNX only"}
    for name, hunts in found.items():
        times = [0, *sorted(spent for bugs in hunts for spent in bugs.values())]
        means = [n / len(hunts) for n in range(len(times))]
        minutes = [spent / 60 for spent in (*times, cpu_s)]
        axes.step(minutes, [*means, means[-1]], where="post", label=labels.get(name, name))
    axes.set(xlabel="CPU minutes", ylabel="Distinct bugs", ylim=0, xlim=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 24))
    options = parser.parse_args()
    cpu_s = 60 * options.minutes
    found = compare((Combinations, OnnxOnly, NNSmith), options.seeds, cpu_s, options.folder)
    ours = set().union(*found["Combinations"], *found["OnnxOnly"])
    print("NNSmith alone:", *sorted(set().union(*found["NNSmith"]) - ours), sep="\n  ")
    plot(found, cpu_s, options.folder / "peer.svg")


if __name__ == "__main__":
    main()
