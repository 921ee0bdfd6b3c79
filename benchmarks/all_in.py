"""What a whole run costs, triage included, against another run that is made beside it.

    python -m benchmarks.all_in FOLDER [--cases 1000] [--seed 1]
    python -m benchmarks.all_in FOLDER --commit 85e482b [--cases 1000] [--seed 1] [--no-reduce]

The first sets the default run against the same cases with `--no-reduce`. The second sets it
against that commit's default run, unsteered so that both draw the same cases.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from fuzz.campaign.folder import RunFolder
from triage.corpus.runs import CaseRecord, TriageRecord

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
    runs = {"now": (ROOT, *options, "--no-steer"), "then": (tree, *options, "--no-steer")}
    now, then = side_by_side(folder, runs)
    for name, summary in zip(runs, (now, then), strict=True):
        print(f"{name}: {summary['cpu_s']:.0f} s", summary["verdicts"])
    print(f"{now['cpu_s'] / then['cpu_s']:.2f} times the CPU")
    journals = (RunFolder(folder / name).records() for name in ("then", "now"))
    cases = ([each for each in journal if isinstance(each, CaseRecord)] for journal in journals)
    for old, new in zip(*cases, strict=True):
        if (old.verdict, old.symptom) != (new.verdict, new.symptom):
            print(f"case {new.case}: {old.symptom or old.verdict} -> {new.symptom or new.verdict}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--commit")
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--no-reduce", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder, cases = options.folder.resolve(), (f"--seed={options.seed}", f"--cases={options.cases}")
    if options.commit:
        against_commit(folder, options.commit, *cases, *["--no-reduce"] * options.no_reduce)
    else:
        against_no_reduce(folder, *cases)


if __name__ == "__main__":
    main()
