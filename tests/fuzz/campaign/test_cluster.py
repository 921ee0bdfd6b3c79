"""Campaigns on a real Dask scheduler and real workers, all on 127.0.0.1."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from fuzz.campaign import cluster_worker
from fuzz.campaign.backlog import Failure
from fuzz.campaign.cluster import ClusterPool
from fuzz.campaign.tasks import Source
from oracles.outcome import Setup
from tests.changed_tvm import copy_of_tvm
from tests.commands import tvm_fuzz
from tests.support import ROOT
from triage.errors import BrokenEnvironment

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")

BIN = Path(sys.executable).parent
RUN = ("run", "--seed", "3", "--family", "sub-byte", "--stock", "--json")
# Only so that a broken test ends.
PATIENCE_S = 600


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.variables = {"CUDA_VISIBLE_DEVICES": "", "DASK_TEMPORARY_DIRECTORY": str(folder)}

    def start(self, name, program, *arguments, **variables):
        with (
            (self.folder / f"{name}.out").open("w") as out,
            (self.folder / f"{name}.err").open("w") as err,
        ):
            process = subprocess.Popen(
                [BIN / program, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | self.variables | variables,
                stdout=out,
                stderr=err,
            )
        self.processes.append(process)
        return process

    def said(self, name):
        return (self.folder / f"{name}.err").read_text()

    def scheduler(self, *options):
        file = self.folder / "scheduler.json"
        process = self.start(
            *("scheduler", "dask", "scheduler", "--host", "127.0.0.1", "--port", 0, *options),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file),
        )
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        return process

    def worker(self, name, *options, **variables):
        return self.start(
            *(name, "dask", "worker", self.address, "--name", name, "--host", "127.0.0.1"),
            *("--nthreads", 1, "--no-nanny", "--no-dashboard"),
            *("--dashboard-address", "127.0.0.1:0", *options),
            **variables,
        )

    def run(self, name, *options, **variables):
        places = ("--out", name, "--corpus", f"{name}-corpus")
        return self.start(name, "tvm-fuzz", *RUN, *places, *options, **variables)

    def cases(self, name):
        journal = self.folder / name / "journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        records = [record for record in map(json.loads, lines) if "case" in record]
        return [(record["case"], record["verdict"], record.get("symptom")) for record in records]

    def summary(self, name):
        return json.loads((self.folder / name / "summary.json").read_text())


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    for process in cluster.processes:
        process.kill()
        process.wait()


def sandboxes(worker):
    return psutil.Process(worker.pid).children(recursive=True)


def have_ended(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def test_workers_join_and_die_and_the_run_is_the_same(cluster):
    patch = cluster.folder / "patch.py"
    patch.write_text("import os\nopen(os.environ.get('PATCHED', os.devnull), 'w')")
    options = ("--cases", 8, "--patch", patch, "--against", "none")
    places = "--out", "local", "--corpus", "local-corpus"
    local = tvm_fuzz(*RUN, *places, *options, "--jobs", 1, cwd=cluster.folder)
    cluster.scheduler()
    doomed = cluster.worker("doomed")
    remote = cluster.run("remote", *options, "--scheduler", cluster.address)
    wait_for(lambda: cluster.cases("remote") or remote.poll() is not None)
    orphans = sandboxes(doomed)
    doomed.kill()
    assert orphans and remote.poll() is None, cluster.said("remote")
    late = cluster.worker("late", PATCHED=str(cluster.folder / "patched"))

    assert remote.wait(PATIENCE_S) == local.returncode == 0, cluster.said("remote")
    assert "worker doomed has gone" in cluster.said("remote")
    assert cluster.cases("remote") == cluster.cases("local")
    assert [case for case, *_ in cluster.cases("remote")] == list(range(8))
    here, there = (
        {row["signature"]: row["count"] for row in cluster.summary(name)["findings"]}
        for name in ("local", "remote")
    )
    assert here == there
    assert any("sub_byte_shared" in signature for signature in there)
    assert (cluster.folder / "patched").exists()
    assert cluster.summary("remote")["cpu_s"] > 5
    wait_for(lambda: have_ended(orphans) and have_ended(sandboxes(late)))

    def kept(dask_scheduler):
        return len(dask_scheduler.tasks), len(dask_scheduler.extensions["spans"].spans)

    with distributed.Client(cluster.address, timeout=PATIENCE_S) as client:
        wait_for(lambda: client.run_on_scheduler(kept)[0] == 0)
        assert client.run_on_scheduler(kept)[1] == 1


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_over_tls_a_killed_run_leaves_no_sandbox(cluster):
    key, cert = cluster.folder / "key.pem", cluster.folder / "cert.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=tvm-fuzz"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True)
    config = cluster.folder / "tls.yaml"
    roles = {
        role: {"cert": str(cert), "key": str(key)} for role in ("scheduler", "worker", "client")
    }
    comm = {"require-encryption": True, "tls": {"ca-file": str(cert), **roles}}
    config.write_text(json.dumps({"distributed": {"comm": comm}}))
    cluster.variables["DASK_CONFIG"] = str(config)
    cluster.scheduler("--protocol", "tls")
    assert cluster.address.startswith("tls://127.0.0.1:")
    short_lease = "from fuzz.campaign import cluster_worker; cluster_worker.LEASE_S = 6"
    worker = cluster.worker("worker", "--preload", short_lease)

    options = ("--no-reduce", "--scheduler", cluster.address)
    stranger = cluster.run("stranger", *options, DASK_CONFIG=str(cluster.folder / "none"))
    run = cluster.run("run", *options)
    assert stranger.wait(PATIENCE_S) == 3
    assert "cannot reach a Dask scheduler" in cluster.said("stranger")
    wait_for(lambda: cluster.cases("run") or run.poll() is not None)
    assert run.poll() is None, cluster.said("run")
    orphans = sandboxes(worker)
    run.kill()
    wait_for(lambda: have_ended(orphans))
    assert orphans and worker.poll() is None


def test_a_worker_with_another_tvm_or_other_code_is_refused_by_name(cluster):
    metadata = cluster.folder / "old" / "apache_tvm-0.1.dist-info" / "METADATA"
    metadata.parent.mkdir(parents=True)
    metadata.write_text("Name: apache-tvm\nVersion: 0.1\n")
    for package in ("fuzz", "generators", "oracles", "triage"):
        shutil.copytree(ROOT / package, cluster.folder / "other" / package)
    with (cluster.folder / "other/oracles/compare.py").open("a") as file:
        file.write("EDITED = True\n")
    changed = copy_of_tvm(cluster.folder / "changed", {"tvm/topi/math.py": "floor = ceil\n"})
    cluster.scheduler()
    cluster.worker("stale", PYTHONPATH=str(metadata.parents[1]))
    cluster.worker("edited", PYTHONPATH=str(cluster.folder / "other"))
    cluster.worker("patched", PYTHONPATH=str(changed))
    with distributed.Client(cluster.address, timeout=PATIENCE_S) as client:
        client.wait_for_workers(3)
    assert cluster.run("run", "--scheduler", cluster.address).wait(PATIENCE_S) == 3
    assert "worker stale is refused: it has apache-tvm 0.1, not" in cluster.said("run")
    assert "worker edited is refused: its tvm-fuzz has other code" in cluster.said("run")
    assert "worker patched is refused: its Python imports TVM with the" in cluster.said("run")


def test_a_lost_scheduler_ends_the_run_and_loses_no_work(cluster):
    scheduler = cluster.scheduler()
    cluster.worker("worker")
    run = cluster.run("run", "--scheduler", cluster.address, "--no-reduce")
    wait_for(lambda: cluster.cases("run") or run.poll() is not None)
    scheduler.kill()
    assert run.wait(PATIENCE_S) == 3
    assert "error: lost the scheduler" in cluster.said("run")
    kept = cluster.cases("run")
    assert cluster.summary("run")["cases"] == len(kept)
    again = "--out", "run", "--resume", "--cases", len(kept) + 1, "--jobs", 1
    assert tvm_fuzz(*RUN, *again, cwd=cluster.folder).returncode in (0, 1)
    assert cluster.cases("run")[:-1] == kept


def test_an_unreachable_scheduler_is_one_line(cluster):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        assert cluster.run("run", "--scheduler", address).wait(PATIENCE_S) == 3
    (line,) = cluster.said("run").splitlines()
    assert line.startswith(f"error: cannot reach a Dask scheduler at {address}")


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BrokenEnvironment, match="`cluster` extra"):
        ClusterPool("", Setup())


def test_cases_take_the_workers_device_and_failures_keep_their_own():
    assert cluster_worker._on("gpu", Source((), 0, 1, Setup())).setup.device == "gpu"
    failure = Failure.model_construct(setup=Setup())
    assert cluster_worker._on("gpu", failure).setup.device == "sim"
