"""Compares the simulator's processor time with its own at an earlier commit.

    python -m benchmarks.simulator_speed COMMIT [--cases 200] [--recording FILE]

It records what drawn cases of the core families ask of the device, and plays that to both versions.
A recording that exists is played again, which needs no compiling.
"""

import argparse
import importlib
import io
import multiprocessing
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from unittest import mock

from fuzz.sandbox.client import VARIABLES
from fuzz.sandbox.messages import Start
from fuzz.sandbox.startup import start_harness
from generators.families import draw_case
from generators.family_rows import CORE_FAMILIES
from oracles.outcome import Setup
from oracles.simulator import gpu

ROOT = Path(__file__).parents[1]
CALLS = ("begin", "allocate", "free", "write", "read", "copy", "allow_dynamic_shared", "launch")


def record(seed, count, workdir):
    """For each case that passes, its calls as (method, arguments, result)."""
    calls = []

    def recorded(name):
        method = getattr(gpu.Gpu, name)

        def call(self, *arguments):
            result = method(self, *arguments)
            # Earlier simulators take no size of a cluster, and these families use none.
            plain = [
                (a.module.ptx, a.kernel.name) if type(a) is gpu.Function else a
                for a in arguments[:5]
            ]
            calls.append((name, plain, result))
            return result

        return call

    class Module(gpu.Module):
        def __init__(self, ptx):
            super().__init__(ptx)
            self.ptx = ptx

    harness = start_harness(Start("sim", workdir, None))
    harness.prepare(Setup())

    def work(indices):
        for index in indices:
            (file := folder / str(index)).touch()
            calls.clear()
            if harness.judge(draw_case(CORE_FAMILIES, seed, index)[1], Setup()).verdict == "pass":
                file.write_bytes(pickle.dumps(calls))

    (folder := Path(workdir, "cases")).mkdir()
    with (
        mock.patch.multiple(gpu.Gpu, **{name: recorded(name) for name in CALLS}),
        mock.patch.object(gpu, "Module", Module),
    ):
        # Some cases crash TVM, and then another child takes over.
        while (tried := len(list(folder.iterdir()))) < count:
            child = multiprocessing.get_context("fork").Process(
                target=work, args=[range(tried, count)]
            )
            child.start()
            child.join()
    return [pickle.loads(data) for file in sorted(folder.iterdir()) if (data := file.read_bytes())]


def play(version, calls):
    """Processor seconds, with parsing and decoding."""
    start = time.process_time()
    device, modules, functions, moved = version.Gpu(), {}, {}, {}

    def move(address):
        return address + moved.get(address >> 32, 0)

    for name, arguments, result in calls:
        if name in ("launch", "allow_dynamic_shared"):
            (ptx, kernel), *rest = arguments
            if ptx not in modules:
                modules[ptx] = version.Module(ptx)
            if (ptx, kernel) not in functions:
                functions[ptx, kernel] = version.Function(modules[ptx], kernel)
            if name == "launch":
                numbers = [(move(int.from_bytes(raw, "little")), len(raw)) for raw in rest[-1]]
                rest[-1] = [number.to_bytes(size, "little") for number, size in numbers]
            getattr(device, name)(functions[ptx, kernel], *rest)
        elif name == "allocate":
            moved[result >> 32] = device.allocate(*arguments) - result
        elif name != "free" or arguments[0] >> 32 in moved:  # else it is an earlier case's
            getattr(device, name)(*(move(a) if type(a) is int else a for a in arguments))
    return time.process_time() - start


def simulator_at(commit, folder):
    command = ["git", "archive", f"{commit}:oracles/simulator"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    package = folder / "earlier"
    package.mkdir()
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        for file in filter(tarfile.TarInfo.isfile, files):
            text = files.extractfile(file).read().decode()
            (package / file.name).write_text(text.replace("oracles.simulator", package.name))
    sys.path.append(str(folder))
    return importlib.import_module("earlier.gpu")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--recording", type=Path)
    options = parser.parse_args()
    # A sandbox's settings for the allocator are read only as a process starts.
    if not VARIABLES.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | VARIABLES)

    with tempfile.TemporaryDirectory() as workdir:
        versions = {options.commit: simulator_at(options.commit, Path(workdir)), "now": gpu}
        recording = options.recording or Path(workdir, "recording")
        if not recording.exists():
            recording.write_bytes(pickle.dumps(record(options.seed, options.cases, workdir)))
        cases = pickle.loads(recording.read_bytes())
    spent = dict.fromkeys(versions, 0.0)
    # Case by case, so that a machine whose speed drifts treats both alike.
    for calls in cases:
        rounds = [[play(v, calls) for v in versions.values()] for _ in range(options.rounds)]
        for name, seconds in zip(versions, zip(*rounds, strict=True), strict=True):
            spent[name] += min(seconds)
    for name, seconds in spent.items():
        print(f"{name}: {1000 * seconds / len(cases):.1f} ms a case, over {len(cases)} cases")
    print(f"ratio: {spent['now'] / spent[options.commit]:.3f}", flush=True)
    # TVM's destructors would call the driver stand-in after Python has shut down.
    os._exit(0)


if __name__ == "__main__":
    main()
