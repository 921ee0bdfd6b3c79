"""Runs a campaign, and compares its last ten minutes with the first ten after warm-up.

    python -m benchmarks.soak FOLDER --time 1h [OPTION...]

Memory is that of the run and all its descendants, sampled every ten seconds. Mapped libraries are
left out, since their share of those hangs on what else the machine runs.
"""

import contextlib
import json
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

from fuzz.campaign.folder import RunFolder
from triage.corpus.runs import CaseRecord

WARM_UP_S, WINDOW_S, EVERY_S = 300, 600, 10


def megabytes(process):
    total = 0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(OSError):
            sizes = Path(f"/proc/{each.pid}/smaps_rollup").read_text()
            total += sum(map(int, re.findall(r"Pss_Anon: +(\d+) kB", sizes)))
    return total / 1024


def watch(folder, options):
    command = [Path(sys.executable).with_name("tvm-fuzz"), "run", "--out", folder, *options]
    run, started, samples = psutil.Popen(command, stdout=subprocess.DEVNULL), time.monotonic(), []
    while run.poll() is None:
        samples.append((time.monotonic() - started, megabytes(run)))
        time.sleep(EVERY_S)
    (folder / "memory.json").write_text(json.dumps(samples))


def describe(records, samples, start):
    inside = [record for record in records if start <= record.elapsed_s < start + WINDOW_S]
    cases = sum(isinstance(record, CaseRecord) for record in inside)
    reducing_s = sum(getattr(record, "took_s", 0) for record in inside)
    memory = [size for at, size in samples if start <= at < start + WINDOW_S]
    return (
        f"from minute {start / 60:2.0f}: {cases / WINDOW_S:.2f} cases/s; "
        f"{reducing_s:.0f} s reducing, and without that {cases / (WINDOW_S - reducing_s):.2f}; "
        f"memory {statistics.median(memory):.0f} MB, at most {max(memory):.0f}"
    )


def main():
    folder = Path(sys.argv[1])
    if not (folder / "memory.json").exists():
        watch(folder, sys.argv[2:])
    records = list(RunFolder(folder).records())
    samples = json.loads((folder / "memory.json").read_text())
    last = records[-1].elapsed_s - WINDOW_S
    for start in (*range(WARM_UP_S, int(last), WINDOW_S), last):
        print(describe(records, samples, start))


if __name__ == "__main__":
    main()
