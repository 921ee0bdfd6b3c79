import os
import signal
import time

import psutil
import pytest

from fuzz.sandbox.client import Stopped
from fuzz.sandbox.owners import OwnerApart
from fuzz.sandbox.pool import LocalPool
from triage.errors import BadInput, BrokenEnvironment


def where(sandbox):
    return os.getpid(), sandbox.variables


def refuse(sandbox):
    raise BadInput("no.")


def die(sandbox):
    os.kill(os.getpid(), signal.SIGKILL)


def wait(sandbox, began):
    began.touch()
    time.sleep(600)


@pytest.fixture
def pool():
    with LocalPool(1, [{"CARD": "0"}], OwnerApart) as pool:
        yield pool


def test_a_task_runs_in_another_process_that_outlives_its_errors(pool):
    pid, variables = pool.submit(where).result()
    assert (pid != os.getpid(), variables) == (True, {"CARD": "0"})
    with pytest.raises(BadInput, match="no"):
        pool.submit(refuse).result()
    assert pool.submit(where).result()[0] == pid


def test_closing_abandons_a_task_and_leaves_no_process(pool, tmp_path):
    pid, _ = pool.submit(where).result()
    waiting = pool.submit(wait, tmp_path / "began")
    while not (tmp_path / "began").exists():
        time.sleep(0.01)
    pool.close()
    assert isinstance(waiting.exception(), Stopped)
    assert not psutil.pid_exists(pid)


def test_a_killed_owner_ends_the_run_with_advice(pool):
    with pytest.raises(BrokenEnvironment, match="--resume"):
        pool.submit(die).result()
