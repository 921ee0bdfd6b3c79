"""Distinct bugs of NNSmith's models under `check`, and of `run`, at equal processor time.

    uv run --group peer python -m benchmarks.peer FOLDER [--minutes 15] [--seeds 21 22 23]

Both are on stock TVM. NNSmith is charged for the models that were checked, not for the spare ones.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from benchmarks.equal_time import TVM_FUZZ, bugs, campaign, signatures_within
from benchmarks.findings import is_cuda_only
from triage.corpus.store import Corpus

# More than `check` gets through.
MODELS_PER_SECOND = 1.6


def cpu_s_of(process):
    total = 0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def generate(models, seed, count):
    """The processor time for each model."""
    before = os.times()
    command = [sys.executable, "-m", "benchmarks.nnsmith_models", models, str(seed), str(count)]
    subprocess.run(command, check=True)
    return (sum(os.times()[2:4]) - sum(before[2:4])) / count


def check_models(models, corpus, seed, cpu_s):
    """`check`'s lines. Afterwards, and free of charge, each new signature gets its entry."""
    each_s = generate(models, seed, int(MODELS_PER_SECOND * cpu_s))
    check = [*TVM_FUZZ, "check", "--stock", "--jobs=1", "--json", f"--corpus={corpus}"]
    lines = []
    with psutil.Popen([*check, *sorted(models.glob("*.onnx"))], stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            if cpu_s_of(process) + each_s * (len(lines) + 1) > cpu_s:
                process.send_signal(signal.SIGINT)
                break
            lines.append(json.loads(line))
        else:
            raise SystemExit("check ended before its time was spent")
    known = Corpus(corpus).signatures
    first = {line["signature"]: line["input"] for line in lines[::-1] if "signature" in line}
    if new := [model for signature, model in first.items() if signature not in known]:
        subprocess.run([*check, "--save", *new], stdout=subprocess.DEVNULL, check=False)
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(21, 24))
    options = parser.parse_args()
    folder, cpu_s = options.folder, 60 * options.minutes
    all_found = {"NNSmith": set(), "tvm-fuzz": set()}
    for seed in options.seeds:
        stored, run = folder / f"nnsmith-{seed}.json", folder / f"steered-{seed}"
        if not stored.exists():
            lines = check_models(folder / f"nnsmith-{seed}", folder / "corpus", seed, cpu_s)
            stored.write_text(json.dumps(lines))
        lines = json.loads(stored.read_text())
        campaign(run, folder / "corpus", seed, cpu_s)
        corpus = Corpus(folder / "corpus")
        results = {
            "NNSmith": (len(lines), {line["signature"] for line in lines if "signature" in line}),
            "tvm-fuzz": signatures_within(run, cpu_s),
        }
        for name, (cases, signatures) in results.items():
            found = bugs(signatures, corpus)
            all_found[name] |= found
            cuda = sum(is_cuda_only(corpus.entries[id]) for id in found & corpus.entries.keys())
            print(f"seed {seed}, {name}: {len(found)} bugs, {cuda} CUDA-only, in {cases} cases")
    print({name: len(found) for name, found in all_found.items()})
    print("NNSmith alone:", *sorted(all_found["NNSmith"] - all_found["tvm-fuzz"]), sep="\n  ")


if __name__ == "__main__":
    main()
