"""Times the fuzzer against the least and against the plainest that could do its work.

    python -m benchmarks.speed [--cases 64]

Every row is of the same cases, the first of the core families that pass, after a round that has
built NVRTC's headers. The campaign's rows go through its own pool and tasks.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from unittest import mock

from fuzz.campaign import tasks
from fuzz.devices.nvrtc import MAX_REMEMBERED
from fuzz.sandbox.client import VARIABLES
from fuzz.sandbox.messages import Start
from fuzz.sandbox.pool import LocalPool
from fuzz.sandbox.startup import start_harness
from generators.families import draw_case
from generators.family_rows import CORE_FAMILIES
from oracles.outcome import Setup

SEED = 1
SOURCE = tasks.Source(CORE_FAMILIES, SEED, 1, Setup())


def passing_indices(pool, count):
    tried = (
        pool.submit(tasks.try_cases, SOURCE, range(index, index + 1)).result()[0].record
        for index in itertools.count()
    )
    return list(itertools.islice((r.case for r in tried if r.verdict == "pass"), count))


def through_pool(pool, indices):
    """Seconds on the clock, and of processor time in all processes."""
    start = time.monotonic(), time.process_time() + pool.cpu_s
    for future in [pool.submit(tasks.try_cases, SOURCE, range(n, n + 1)) for n in indices]:
        future.result()
    return time.monotonic() - start[0], time.process_time() + pool.cpu_s - start[1]


def by_stage(harness, indices):
    """Processor seconds in each stage, with NVRTC and the simulator taken out of theirs."""
    spent, now = Counter(), ["", time.process_time()]

    def enter(stage):
        spent[now[0]] += time.process_time() - now[1]
        now[:] = stage, time.process_time()

    def apart(name, function):
        def timed(*arguments):
            outer = now[0]
            enter(name)
            try:
                return function(*arguments)
            finally:
                enter(outer)

        return timed

    from oracles.simulator.gpu import Gpu

    harness.on_stage = enter
    with (
        mock.patch.object(harness.nvrtc, "_compile", apart("NVRTC", harness.nvrtc._compile_afresh)),
        mock.patch.object(Gpu, "launch", apart("simulator", Gpu.launch)),
    ):
        for index in indices:
            enter("draw")
            case = draw_case(CORE_FAMILIES, SEED, index)[1]
            enter("reference")
            outcome = harness.judge(case, Setup())
            assert outcome.verdict == "pass", outcome
    enter("")
    del spent[""]
    return spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=64)
    options = parser.parse_args()
    if options.cases < 2 * MAX_REMEMBERED:
        parser.error(f"under {2 * MAX_REMEMBERED} cases, a sandbox remembers what NVRTC made")
    # The floor gets the allocator's settings too, and they are read only as a process starts.
    if not VARIABLES.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | VARIABLES)

    stages, campaign, plain = Counter(), 0, 0
    with LocalPool(1) as pool, tempfile.TemporaryDirectory() as workdir:
        indices = passing_indices(pool, options.cases)
        harness = start_harness(Start("sim", workdir, None))
        harness.fixes.begin(Setup())
        harness.prepare(Setup())
        by_stage(harness, indices)
        # Case by case, so that a machine whose speed drifts treats all three alike.
        for index in indices:
            campaign += through_pool(pool, [index])[1]
            stages += by_stage(harness, [index])
            with mock.patch.object(harness.nvrtc, "_compile_with_header", return_value=None):
                plain += by_stage(harness, [index]).total()
    floor = stages["compile"] + stages["NVRTC"]
    rows = {**dict(stages.most_common()), "floor": floor, "campaign": campaign, "plain loop": plain}
    for name, seconds in rows.items():
        print(f"{name}: {1000 * seconds / len(indices):.0f} ms, {seconds / floor:.2f} of the floor")
    print(f"the campaign is {plain / campaign:.2f} times as fast as the plain loop", flush=True)
    # TVM's destructors would call the driver stand-in after Python has shut down.
    os._exit(0)


if __name__ == "__main__":
    main()
