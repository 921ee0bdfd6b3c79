"""Campaigns on stock TVM that stop at a given processor time, and the bugs that they found."""

import signal
import subprocess
import sys
import time

from fuzz.campaign.folder import RunFolder
from triage.corpus.runs import CaseRecord

TVM_FUZZ = [sys.executable, "-c", "from fuzz.cli import main; main()"]


def spent(folder):
    return max((record.cpu_s for record in RunFolder(folder).records()), default=0)


def campaign(folder, corpus, seed, cpu_s, *options):
    """Goes on from where the folder's run stopped, so a finished one is only counted again."""
    if spent(folder) >= cpu_s:
        return
    command = [*TVM_FUZZ, "run", "--stock", "--jobs=1", "--resume", "--time=1d", f"--seed={seed}"]
    command += [f"--out={folder}", f"--corpus={corpus}", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while spent(folder) < cpu_s:
            if process.poll() is not None:
                raise SystemExit(f"the run in {folder} ended early")
            time.sleep(10)
        process.send_signal(signal.SIGINT)


def signatures_within(folder, cpu_s):
    """The number of cases, and every signature that was known by then."""
    cases, signatures = 0, set()
    for record in RunFolder(folder).records():
        if record.cpu_s > cpu_s:
            break
        if not isinstance(record, CaseRecord):
            signatures.update(record.signatures)
            continue
        cases += 1
        if record.symptom and not record.silent:
            signatures.add(record.symptom)
    return cases, signatures


def bugs(signatures, corpus):
    """Signatures of one entry are one bug. One that has no entry counts for itself."""
    entries = {signature: corpus.matching(signature) for signature in signatures}
    return {
        entry.id if entry else signature
        for signature, entry in entries.items()
        if not entry or entry.status not in ("ignored", "duplicate")
    }
