"""Tests that take `card` run on a real GPU, under `-m gpu`, and on a pretend one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fuzz.devices.gpu import cards
from fuzz.sandbox.client import Sandbox

PRETEND = Path(__file__).parent / "pretend"


@pytest.fixture(scope="session")
def pretend(tmp_path_factory):
    """The environment in which this machine seems to have a card."""
    folder = tmp_path_factory.mktemp("card")
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    subprocess.run(["cc", *flags, PRETEND / "card.c"], check=True)
    path = os.pathsep.join(filter(None, [str(PRETEND), os.environ.get("PYTHONPATH")]))
    return {"LD_LIBRARY_PATH": str(folder), "PYTHONPATH": path}


@pytest.fixture(scope="session", params=[pytest.param("real", marks=pytest.mark.gpu), "pretend"])
def card(request):
    if request.param == "pretend":
        return request.getfixturevalue("pretend")
    if not cards.survey().cards:
        pytest.skip("needs an NVIDIA GPU")
    return {}


@pytest.fixture(scope="session")
def sandbox(card):
    with Sandbox(card) as sandbox:
        yield sandbox


@pytest.fixture(scope="session")
def hopper(pretend):
    """A pretend sm_90, whose ptxas has bugs."""
    with Sandbox(pretend | {"PRETEND_ARCH": "90", "PRETEND_PTXAS_BUGS": "1"}) as sandbox:
        yield sandbox


@pytest.fixture
def tvm_fuzz(tmp_path):
    def run(variables, *arguments):
        done = subprocess.run(
            [Path(sys.executable).with_name("tvm-fuzz"), *map(str, arguments), "--json"],
            env=os.environ | variables,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        done.lines = [json.loads(line) for line in done.stdout.splitlines()]
        return done

    return run
