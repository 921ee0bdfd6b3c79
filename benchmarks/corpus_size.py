"""What start-up and replay cost for each entry, with 100 entries and with 1,000.

    python -m benchmarks.corpus_size

The entries are copies, each under an id and a signature of its own, of the shipped ones that
crash before NVRTC. Quick cases leave whatever grows with the corpus nowhere to hide.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from triage import files
from triage.corpus.folders import ENTRY_FILE, SHIPPED
from triage.corpus.store import Corpus

SIZES = (100, 1000)
KINDS_OF_ENTRY = 10


def write_corpus(folder, size):
    entries = Corpus(SHIPPED).entries.values()
    quick = [
        e for e in entries if e.blame and e.blame.culprit == "LegalizeOps" and e.kind == "crash"
    ]
    for n, entry in zip(range(size), itertools.cycle(quick[:KINDS_OF_ENTRY])):
        copy = entry.but(id=f"copy-{n:04}", signatures=(f"copy {n}",))
        (folder / copy.id).mkdir(parents=True)
        (folder / copy.id / ENTRY_FILE).write_text(files.to_json(copy))
        yield copy.id


def timed(*arguments):
    command, start = [Path(sys.executable).with_name("tvm-fuzz"), *arguments], time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    return time.monotonic() - start


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for size in SIZES:
            corpus = Path(scratch, str(size))
            ids = list(write_corpus(corpus, size))
            common = ("--corpus", corpus, "--jobs", "1", "--device", "sim")
            commands = {
                "start-up": ("run", "--cases=1", "--seed=1", f"--out={corpus}.run", *common),
                "replay": ("replay", *ids, *common),
            }
            for name, arguments in commands.items():
                seconds = timed(*arguments)
                print(
                    f"{name}, {size} entries: {seconds:.1f} s, {1000 * seconds / size:.0f} ms each"
                )


if __name__ == "__main__":
    main()
