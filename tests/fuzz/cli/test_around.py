"""`run --around` tells a right fix of SequenceInsert from sloppy ones."""

import json

import pytest
from onnx import numpy_helper

from fuzz.campaign import tasks
from fuzz.campaign.around import replay
from fuzz.campaign.tally import Tally
from fuzz.cli.around import around_of, default_cases
from generators.case import Case
from generators.neighbours import draw_neighbour
from oracles.outcome import Baseline, Patch, Setup
from tests.commands import tvm_fuzz
from tests.support import json_lines
from triage.corpus.folders import SHIPPED
from triage.corpus.runs import Settings
from triage.corpus.store import Corpus
from triage.reports.summary import headline

PATCH = """
from tvm import relax
from tvm.relax.frontend.onnx.onnx_frontend import SequenceInsert

usual = SequenceInsert._impl_v11

def convert(cls, builder, inputs, *rest):
    if len(inputs) == 3 and isinstance(inputs[2], type(relax.const(0))):
        p, n = int(inputs[2].value.numpy()), len(inputs[0])
        inputs = [inputs[0], inputs[1], relax.const({}, "int64")]
    return usual(builder, inputs, *rest)

SequenceInsert._impl_v11 = classmethod(convert)
"""
ONLY_MINUS_ONE = "n - 1 if p == -1 else p"

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("around")]


@pytest.fixture(scope="module")
def corpus():
    return Corpus(SHIPPED)


@pytest.fixture(scope="module")
def around(corpus):
    return around_of("82bd11", [corpus.get("82bd11")])


@pytest.fixture(scope="module")
def by_position(around):
    """The number of the first neighbour that inserts at each constant position."""
    found = {}
    for index in range(default_cases(around)):
        case = draw_neighbour(around.centres, 1, index)[1]
        graph = case.program.proto().graph
        constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        for node in graph.node:
            name = node.input[2] if node.op_type == "SequenceInsert" and node.input[2:] else ""
            if name in constants and not case.build.keeps_parameters:
                found.setdefault(int(constants[name]), index)
    return found


@pytest.mark.parametrize(
    ("position", "status", "said"),
    [
        ("p + n if p < 0 else p", 0, "The change mends 82bd11 and breaks nothing in 2 neighbours"),
        ("p", 1, "82bd11 still fails, 1 still has its bug"),
        (ONLY_MINUS_ONE, 1, "in 2 neighbours: 1 still has its bug"),
        ("p + n if p <= 0 else p", 1, "in 2 neighbours: 1 broken by the change"),
    ],
)
def test_a_patch_is_held_to_the_entry_and_its_neighbours(
    sandbox, corpus, around, by_position, position, status, said
):
    patch = Patch(name="fix.py", source=PATCH.format(position))
    setup = Setup(patches=(patch,), against=Baseline(), without_fixes=around.fixes)
    around = around.but(entries=[replay(sandbox, corpus.get("82bd11"), setup.but(quick=True))])
    environment = sandbox.environment(setup)
    settings = Settings(
        **dict.fromkeys(("tvm_fuzz", "started", "corpus"), ""),
        **dict.fromkeys(("environment", "baseline"), environment),
        seed=1,
        families=(),
        setup=setup,
        around=around,
        known_at_start=tuple(corpus.entries),
    )
    tally, source = (
        Tally(settings, corpus),
        tasks.Source((), 1, 1, setup, quick=True, around=around),
    )
    for index in (by_position[-2], by_position[0]):
        tally.add(tasks.try_cases(sandbox, source, range(index, index + 1))[0].record)
    summary = tally.summary(interrupted=False)
    assert (summary.exit_status, headline(summary).endswith(said)) == (status, True)


def test_a_resumed_run_keeps_its_entry_and_leaves_our_fix_off(tmp_path, around, by_position):
    (tmp_path / "fix.py").write_text(PATCH.format(ONLY_MINUS_ONE))
    run = ["run", "--jobs", 1, "--out", "run", "--json"]
    index = min(by_position[-2], by_position[-3])
    begun = [*run, "--around", "82bd11", "--patch", "fix.py", "--seed", 1]
    assert tvm_fuzz(*begun, "--cases", index, cwd=tmp_path).returncode == 0
    resumed = tvm_fuzz(*run, "--resume", "--cases", index + 1, cwd=tmp_path)
    found = json_lines(resumed.stdout)[-1]["around"]
    assert (resumed.returncode, found["entries"][0]["state"]) == (1, "mended")
    assert ([row["case"] for row in found["unmended"]], found["broken"]) == ([index], [])
    again = json.loads(tvm_fuzz("case", "run", 0, cwd=tmp_path).stdout)
    assert Case.model_validate(again) == draw_neighbour(around.centres, 1, 0)[1]
    other = tvm_fuzz(*run, "--resume", "--around", "62371d", cwd=tmp_path)
    assert (other.returncode, "another --around" in other.stderr) == (2, True)
