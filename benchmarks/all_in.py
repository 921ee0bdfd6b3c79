"""What a whole run costs, triage included, against another run that is made beside it.

    python -m benchmarks.all_in FOLDER [--cases 1000] [--seed 1]
    python -m benchmarks.all_in FOLDER --commit f3c6973 [--time 10m] [--seed 1]

The first sets the default run against the same cases with `--no-reduce`. The second sets a run of
the core families against that commit's, each with the corpus that it ships.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from fuzz.campaign.folder import RunFolder
from generators.plan import CORE_FAMILIES
from triage.corpus.runs import TriageRecord

ROOT = Path(__file__).parents[1]


def start(tree, out, *options):
    command = [sys.executable, "-c", "from fuzz.cli import main; main()", "run", "--jobs=1"]
    command += [f"--out={out}", f"--corpus={out}-corpus", *options]
    # Beside PyTorch, an earlier release starts only with this.
    environment = os.environ | {"PYTHONPATH": str(tree), "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1"}
    return subprocess.Popen(command, cwd=tree, env=environment, stdout=subprocess.DEVNULL)


def side_by_side(folder, runs):
    """`runs` gives the tree and the options of each, by name. Returns their summaries."""
    for process in [start(tree, folder / name, *rest) for name, (tree, *rest) in runs.items()]:
        process.wait()
    return [json.loads((folder / name / "summary.json").read_text()) for name in runs]


def against_no_reduce(folder, *options):
    runs = {"whole": (ROOT, *options), "bare": (ROOT, *options, "--no-reduce")}
    whole, bare = side_by_side(folder, runs)
    print(f"{whole['cpu_s']:.0f} s against {bare['cpu_s']:.0f} s:", end=" ")
    print(f"{whole['cpu_s'] / bare['cpu_s']:.2f} times, with {whole['pending']} left waiting")
    new = {row["signature"] for row in whole["findings"] if row["new"]}
    triaged = [r for r in RunFolder(folder / "whole").records() if isinstance(r, TriageRecord)]
    known = [record.took_s for record in triaged if not new & {*record.signatures}]
    share = sum(known) / whole["reducing_s"]
    print(f"{len(known)} known failures took {share:.0%} of the triage, and {len(new)} were new")


def against_commit(folder, commit, *options):
    (tree := folder / commit).mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    families = [f"--family={name}" for name in CORE_FAMILIES]
    runs = {"now": (ROOT, *options, *families), "then": (tree, *options)}
    rates = []
    for name, summary in zip(runs, side_by_side(folder, runs), strict=True):
        judged = summary["verdicts"]["pass"] + summary["verdicts"]["finding"]
        rates.append(judged / summary["cpu_s"])
        print(f"{name}: {judged} judged cases, {rates[-1]:.2f} a second", summary.get("routes", ""))
    print(f"{rates[0] / rates[1]:.2f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--time", default="10m")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder, seed = options.folder.resolve(), f"--seed={options.seed}"
    if options.commit:
        against_commit(folder, options.commit, seed, f"--time={options.time}")
    else:
        against_no_reduce(folder, seed, f"--cases={options.cases}")


if __name__ == "__main__":
    main()
