"""Runs every entry's repro.py, and reports those that do not show their bug.

    python -m benchmarks.reproducers [CORPUS]

Crashes at compile time run in plain TVM. The rest run unchanged under the driver stand-in.
"""

import os
import subprocess
import sys
from pathlib import Path

from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

FLAKY_TRIES = 10


def exit_status(entry, folder):
    needs_device = entry.symptom.stage in ("run", "compare") or entry.kind == "invalid-cuda"
    command = [sys.executable, *("-m", "fuzz.devices.sim") * needs_device, folder / "repro.py"]
    environment = os.environ | {"TVM_FUZZ_ARCH": entry.case.build.arch}
    return subprocess.run(command, env=environment, capture_output=True, check=False).returncode


def main():
    corpus = Corpus(Path(sys.argv[1]) if sys.argv[1:] else SHIPPED, with_shipped=False)
    shown = 0
    for name, entry in corpus.entries.items():
        for _ in range(1 if entry.flaky_rate is None else FLAKY_TRIES):
            if (status := exit_status(entry, corpus.folders[name])) == 1:
                break
        shown += status == 1
        if status != 1:
            print(f"{name}: exit status {status}", flush=True)
    print(f"{shown} of {len(corpus.entries)} reproducers show their bug")
    return int(shown < len(corpus.entries))


if __name__ == "__main__":
    sys.exit(main())
