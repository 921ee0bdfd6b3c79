"""Runs every entry's repro.py, and counts those that show their bug.

    python -m benchmarks.reproducers [CORPUS] [--arch sm_XX]...    on the simulator
    python -m benchmarks.reproducers [CORPUS] --device gpu         on the card

With no --arch, the simulator is the architecture that each bug was seen on. On a card, a script
that does not show its bug bare is run again under the compute-sanitizer tool that it names.
"""

import argparse
import importlib
import os
import runpy
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

from fuzz.devices import choose_device, toolkit
from fuzz.devices.gpu import cards
from fuzz.sandbox import sanitizer
from fuzz.sandbox.client import VARIABLES
from fuzz.sandbox.messages import Start
from fuzz.sandbox.startup import start_harness
from fuzz.scratch import Scratch
from fuzz.tvm.loading import SLOW_IMPORTS
from triage.classify.visibility import visibility
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus
from triage.errors import last_line

FLAKY_TRIES = 10
SHOWS, MISSES = "show their bug", "DO NOT SHOW THEIR BUG"


def simulator(workdir):
    """Each script runs unchanged in a fork of this process, which has imported TVM once."""
    harness = start_harness(Start("sim", str(workdir), None))
    for name in SLOW_IMPORTS:
        importlib.import_module(name)
    log = workdir / "log"

    def run(entry, script, arch):
        sys.stdout.flush()
        if child := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), log.read_text(), SHOWS
        try:
            with log.open("w") as output:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
            harness.device.begin(arch or entry.case.build.arch)
            harness.nvrtc.begin(arch or entry.case.build.arch)
            sys.argv = [str(script), *["--arch", arch] * bool(arch)]
            runpy.run_path(str(script), run_name="__main__")
        finally:
            os._exit(2)

    return run


def card(workdir):
    # This gives the scripts the headers in NVIDIA's wheels.
    toolkit.prepare(workdir)

    def run(entry, script, arch):
        command = [sys.executable, str(script), *["--arch", arch] * bool(arch)]
        status, said = _status_and_output(command)
        hidden = visibility(entry.evidence)
        if status == 0 and hidden and hidden.tool and sanitizer.executable():
            said = _status_and_output([*shlex.split(hidden.under("")), *command])[1]
            return int(bool(sanitizer.first_report(said))), said, f"{SHOWS} under {hidden.tool}"
        return status, said, SHOWS

    return run


def _status_and_output(command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return done.returncode, done.stdout


def result_of(run, entry, script, arch):
    for _ in range(1 if entry.flaky_rate is None else FLAKY_TRIES):
        status, said, shown = run(entry, script, arch)
        if status == 1:
            return shown, ""
    excuses = {
        "This bug shows on": "say that they need another architecture",
        "only the simulator": "say that only the simulator shows their bug",
    }
    found = (excuse for words, excuse in excuses.items() if status == 125 and words in said)
    return next(found, MISSES), f"exit status {status}: {last_line(said)}"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", nargs="?", type=Path, default=SHIPPED)
    parser.add_argument("--arch", action="append")
    parser.add_argument("--device", choices=("sim", "gpu"), default="sim")
    options = parser.parse_args()
    corpus, misses = Corpus(options.corpus, with_shipped=False), 0
    os.environ.update(VARIABLES)
    with Scratch() as workdir:
        is_simulated = choose_device(options.device) == "sim"
        run = (simulator if is_simulated else card)(workdir)
        device = "the simulator" if is_simulated else cards.survey().cards[0]
        for arch in options.arch or [None]:
            counts = Counter()
            for name, entry in corpus.entries.items():
                result, why = result_of(run, entry, corpus.folders[name] / "repro.py", arch)
                counts[result] += 1
                if why:
                    print(f"  {name}: {why}", flush=True)
            said = ", ".join(f"{count} {result}" for result, count in counts.most_common())
            print(f"Of {counts.total()} on {device}{f' for {arch}' * bool(arch)}: {said}")
            misses += counts[MISSES]
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
