"""The command line: in the tests' own process, or in a new one, which loads TVM for seconds."""

import contextlib
import io
import os
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

from fuzz import cli
from fuzz.sandbox.owners import OwnerHere
from fuzz.sandbox.pool import LocalPool

TVM_FUZZ = Path(sys.executable).with_name("tvm-fuzz")
NO_TORCH = str(Path(__file__).with_name("no_torch"))
# Its sandbox serves every test, and starts when it is first asked.
OWNER = OwnerHere({})


class _LentPool(LocalPool):
    def __init__(self, *asked):
        super().__init__(1, owner=lambda variables: OWNER)

    def close(self):
        """The sandbox outlives the command, so no task may be left running in it."""
        self._threads.shutdown(cancel_futures=True)


def tvm_fuzz(*arguments, cwd):
    words, out, errors = ["tvm-fuzz", *map(str, arguments)], io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(errors),
        mock.patch("sys.argv", words),
        mock.patch("fuzz.cli.sandboxes.LocalPool", _LentPool),
        mock.patch.multiple("fuzz.cli.run", STARTED=time.monotonic(), on_stop_signals=id),
        mock.patch.object(OWNER.sandbox, "on_smaller", OWNER.sandbox.on_smaller),
    ):
        status = cli.exit_status()
    return subprocess.CompletedProcess(words, status, out.getvalue(), errors.getvalue())


def python(*arguments, cwd=None, **variables):
    """With PyTorch hidden, which TVM would import for seconds, unless `PYTHONPATH` is given."""
    path = os.pathsep.join([NO_TORCH, os.environ["PYTHONPATH"]])
    environment = os.environ | {"PYTHONPATH": path} | variables
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def simulated(script, *arguments, **options):
    return python("-m", "fuzz.devices.sim", script, *arguments, **options)


def tvm_fuzz_apart(*arguments, cwd, env=None):
    """For a test of its environment, its start or its several sandboxes."""
    command = [TVM_FUZZ, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
