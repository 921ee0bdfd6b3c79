"""Proves that a sandbox can see a pass, a wrong result and a crash."""

from typing import NamedTuple

from fuzz.sandbox.client import Sandbox
from fuzz.tvm.planted import PLANTED
from generators.case import Case
from generators.inputs import Fill, Input
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from oracles.outcome import Environment, Outcome, Patch, Setup
from triage.errors import BrokenEnvironment

_CASE = Case(
    program=Graph(nodes=(Node(op="negative", operands=("x",), results=("y",)),), outputs=("y",)),
    inputs=(Input(name="x", shape=(5,), dtype="float32", data=Fill(mode="count", low=1)),),
)


class Probe(NamedTuple):
    wanted: str
    outcome: Outcome

    @property
    def is_seen(self) -> bool:
        symptom = self.outcome.symptom
        if symptom:
            return symptom.kind == self.wanted
        on_device = self.outcome.launches > 0
        return self.outcome.verdict == self.wanted and on_device


def probes(sandbox: Sandbox, setup: Setup) -> list[Probe]:
    """Without the user's patches, which may be meant to break these very things."""
    setups = {"pass": setup.but(patches=())} | {
        kind: setup.stock.but(patches=(Patch(name=kind, source=source),))
        for kind, source in PLANTED.items()
    }
    return [Probe(wanted, sandbox.judge(_CASE, each)) for wanted, each in setups.items()]


def require_seen(results: list[Probe]) -> None:
    for probe in results:
        if not probe.is_seen:
            raise BrokenEnvironment(
                f"the harness cannot see a {probe.wanted}: its test case gave {probe.outcome}"
            )


def checked_environment(sandbox: Sandbox, setup: Setup) -> Environment:
    environment = sandbox.environment(setup)
    results = probes(sandbox, setup)
    broken = results[0].outcome.symptom
    # A change that breaks even this case is for the run to report, unless it can run no kernel.
    if setup.baseline and broken and broken.stage != "run":
        results = probes(sandbox, setup.baseline)
    require_seen(results)
    return environment
