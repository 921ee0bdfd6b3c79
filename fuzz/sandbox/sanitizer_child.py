"""Runs one case with no fork, for a tool that watches this process."""

import pickle
import signal
import sys

from fuzz.sandbox.startup import start_harness

# Seconds: starting TVM, and a case that runs up to a hundred times slower.
_TIME_LIMIT = 600


def main() -> None:
    # Kept here, so that it holds even if the owner is killed.
    signal.alarm(_TIME_LIMIT)
    start, case, setup = pickle.load(sys.stdin.buffer)
    harness = start_harness(start)
    harness.prepare(setup)
    outcome = harness.judge(case, setup)
    if not outcome.launches:
        sys.exit(f"no kernel ran: {outcome}")


if __name__ == "__main__":
    main()
