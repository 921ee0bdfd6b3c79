"""`pytest --tvm-fuzz CORPUS` replays a corpus, as one test for each entry.

pytest loads this module in every run, so the rest of tvm-fuzz is imported only when it is needed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from fuzz.sandbox.client import Sandbox
    from oracles.outcome import Setup

_SANDBOX = pytest.StashKey["Sandbox"]()
_SETUP = pytest.StashKey["Setup"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tvm-fuzz")
    group.addoption("--tvm-fuzz", action="store_true", help="collect corpus entries as tests")
    group.addoption("--tvm-fuzz-tvm", metavar="VERSION|DIR", help="replay them on this TVM")
    group.addoption("--tvm-fuzz-device", choices=("auto", "sim", "gpu"), default="auto")
    group.addoption(
        "--tvm-fuzz-strict", action="store_true", help="fail on any change, even a new pass"
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if parent.config.getoption("tvm_fuzz") and file_path.name == "entry.json":
        return EntryFile.from_parent(parent, path=file_path)
    return None


def _sandbox(config: pytest.Config) -> "Sandbox":
    from fuzz.sandbox.client import Sandbox

    if _SANDBOX not in config.stash:
        config.stash[_SANDBOX] = Sandbox()
        config.add_cleanup(config.stash[_SANDBOX].close)
    return config.stash[_SANDBOX]


def _setup(config: pytest.Config) -> "Setup":
    from fuzz.cli.sandboxes import SetupOptions

    if _SETUP not in config.stash:
        device, tvm = config.getoption("tvm_fuzz_device"), config.getoption("tvm_fuzz_tvm")
        config.stash[_SETUP] = SetupOptions(device, tvm=tvm).resolve()
    return config.stash[_SETUP]


class EntryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield Replay.from_parent(self, name="replay")


class Replay(pytest.Item):
    """On stock TVM and, unless the TVM is the user's own build, on the fixed path."""

    def runtest(self) -> None:
        from fuzz.cli.replay import replay_entry
        from triage.corpus.store import read_entry
        from triage.errors import BadInput, BrokenEnvironment

        is_strict = self.config.getoption("tvm_fuzz_strict")
        try:
            entry, setup = read_entry(self.path.parent), _setup(self.config)
            if lack := entry.case.program.lack:
                pytest.skip(lack)
            results = {
                each: replay_entry(_sandbox(self.config), entry, each)
                for each in dict.fromkeys((setup, setup.stock))
            }
        except (BadInput, BrokenEnvironment) as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        for each, result in results.items():
            is_wrong = result.needs_attention or result.outcome.verdict == "harness-error"
            if is_wrong or (is_strict and result.change != "none"):
                path = "the fixed path" if each.fixes else "stock TVM"
                path = f"TVM {result.outcome.tvm}" if each.is_own_build else path
                pytest.fail(f"on {path}: {result.describe()}", pytrace=False)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.path.parent.name
