"""Neighbours keep an entry's operators and route, and vary the rest."""

from collections import defaultdict

import pytest

from generators.family_rows import FAMILIES
from generators.neighbours import draw_neighbour
from generators.neighbours.afresh import family_of
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus


@pytest.fixture(scope="module")
def corpus():
    return Corpus(SHIPPED)


@pytest.mark.slow
def test_every_kind_of_shipped_entry_has_neighbours_with_its_operators(corpus):
    by_family = defaultdict(list)
    for entry in corpus.entries.values():
        by_family[family_of(entry.case)].append(entry.case)
    assert by_family.keys() <= {*FAMILIES}
    for centre in (
        min(cases, key=lambda c: len(c.program.operators())) for cases in by_family.values()
    ):
        cases = [draw_neighbour([centre], 1, index)[1] for index in range(4)]
        assert len({case.model_dump_json() for case in (centre, *cases)}) == 5
        assert any(centre.program.aim_names() <= case.program.aim_names() for case in cases)
        assert draw_neighbour([centre], 1, 3)[1] == cases[3]


def test_the_route_stays_and_the_types_vary(corpus):
    centre = corpus.get("9ec6db").case
    cases = [draw_neighbour([centre], 1, index)[1] for index in range(30)]
    assert (centre.build.pipeline, bool(centre.build.config)) == ("default-gpu-schedule", True)
    assert all(case.build == centre.build for case in cases)
    assert {case.program.operators() for case in cases} == {("negative",)}
    assert len({case.inputs[0].shape for case in cases}) > 10
    assert len({case.inputs[0].dtype for case in cases}) > 2
    assert {bool(case.inputs[0].symbols) for case in cases} == {False, True}
