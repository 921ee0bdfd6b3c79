import pytest

from oracles.outcome import Access, Outcome, Symptom
from triage.classify.visibility import visibility
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus


@pytest.mark.parametrize(
    ("tool", "names"),
    [
        ("memcheck", "5289fb 894c99 0ce69d"),
        ("initcheck", "df1335"),
        ("racecheck", "33b714"),
        ("", "621541 312361 36b066 b64886"),
        (None, "d0aa9e 814b83 f82c4d"),
    ],
)
def test_the_tool_that_is_named_agrees_with_an_h100(tool, names):
    corpus = Corpus(SHIPPED)
    found = [visibility(corpus.get(name).evidence) for name in names.split()]
    assert {each and each.tool for each in found} == {tool}


def race(writer, line):
    return (
        f"shared read-write race: which thread ({writer}, 0, 0) writes on line {line} with no "
        "barrier between (kernel k, block (0, 0, 0), thread (1, 0, 0), line 64, `ld.shared.f32`)"
    )


@pytest.mark.parametrize(
    ("kind", "message", "address", "tool"),
    [
        ("race", "global write-write race", "byte 0 of a 4-byte global allocation", ""),
        ("race", "shared read before an asynchronous copy ends", "", "racecheck"),
        ("race", "divergent barrier", "", "synccheck"),
        ("race", race(writer=8, line=66), "", ""),
        ("race", race(writer=40, line=66), "", "racecheck"),
        ("race", race(writer=8, line=60), "", "racecheck"),
        ("memory", "local read out of bounds", "byte 8 of a 8-byte local allocation", ""),
        (
            "memory",
            "uninitialised data reaches an output",
            "byte 0 of a 4-byte shared allocation",
            "",
        ),
        ("memory", "uninitialised data reaches an output", "", ""),
    ],
)
def test_each_tool_is_named_only_for_what_it_covers(kind, message, address, tool):
    symptom = Symptom(kind=kind, stage="run", message=message.partition(":")[0])
    access = Access(kernel="k", address=address)
    evidence = Outcome(verdict="finding", symptom=symptom, message=message, access=access)
    assert visibility(evidence).tool == tool
