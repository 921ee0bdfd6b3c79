import pytest

from fuzz.campaign.tally import Tally
from oracles.outcome import Setup
from tests.support import chain, tensor
from tests.triage.reports import samples
from triage.corpus.runs import CaseRecord, TriageRecord
from triage.corpus.store import Corpus
from triage.reports.markdown import to_markdown
from triage.reports.summary import summary_blocks


@pytest.fixture
def tally(tmp_path):
    corpus = Corpus(tmp_path, with_shipped=False)
    return Tally(samples.settings(corpus), corpus)


def is_chosen(tally, symptom, **fields):
    """Adds a failure, as the coordinator would."""
    record = CaseRecord(
        case=tally.cases, family="graph", verdict="finding", symptom=symptom, **fields
    )
    chosen = tally.should_reduce(record)
    tally.add(record.but(chosen=chosen))
    return chosen


def test_a_silent_failure_is_reduced_ever_more_rarely_until_it_has_a_new_operator(tally):
    def wrong(*operators):
        return is_chosen(tally, "wrong-result: wrong values", silent=True, operators=operators)

    assert [times for times in range(1, 70) if wrong("exp")] == [1, 2, 4, 16, 64]
    assert wrong("exp", "sum")


def test_a_failure_that_names_its_cause_is_reduced_once(tally):
    assert [is_chosen(tally, f"crash: {why}") for why in "aab"] == [True, False, True]


@pytest.mark.parametrize("silent", [False, True])
def test_a_failure_and_each_bug_met_in_reducing_it_count_once(tally, silent):
    is_chosen(tally, "crash: own", silent=silent)
    tally.add(TriageRecord(triaged=0, signatures=("crash: own", "crash: other")))
    counts = {signature: hits.count for signature, hits in tally.hits.items()}
    assert counts == {"crash: own": 1, "crash: other": 1}
    assert not tally.pending


@pytest.mark.parametrize(
    ("fixes", "shape", "introduced", "is_doubted"),
    [
        (False, (2, 0), False, False),
        (False, (2, 0), True, True),
        (False, (2, 3), False, True),
        (True, (2, 0), False, True),
    ],
)
def test_a_known_message_is_doubted_where_its_entry_cannot_explain_it(
    tmp_path, fixes, shape, introduced, is_doubted
):
    corpus = Corpus(tmp_path)
    known, settings = corpus.get("f37e00"), samples.settings(corpus)
    settings = settings.but(
        setup=Setup(fixes=fixes),
        environment=settings.environment.but(label=known.evidence.tvm),
        known_at_start=[known.id],
    )
    record = CaseRecord(
        case=0, family="graph", verdict="finding", symptom=str(known.symptom), introduced=introduced
    )
    case = chain(tensor(shape), "negative")
    assert Tally(settings, corpus).needs_evidence(record, case) == is_doubted


def test_the_message_of_an_optional_pass_is_doubted_in_a_case_without_it(tmp_path):
    corpus = Corpus(tmp_path)
    known = corpus.get("8a8588")
    tally = Tally(samples.settings(corpus).but(known_at_start=[known.id]), corpus)
    record = CaseRecord(case=0, family="passes", verdict="finding", symptom=str(known.symptom))
    assert not tally.needs_evidence(record, known.case)
    assert tally.needs_evidence(record, chain(tensor((2,)), "negative"))


@pytest.mark.parametrize(
    ("device", "judged", "lacking", "disputed", "warns"),
    [
        ("gpu", 90, 5, 0, False),
        ("gpu", 20, 3, 2, True),
        ("gpu", 0, 4, 0, False),
        ("sim", 0, 9, 0, False),
    ],
)
def test_the_summary_counts_what_cupy_judged(tally, device, judged, lacking, disputed, warns):
    records = [
        *[{"verdict": "pass", "judged_by": ("numpy", "cupy")}] * judged,
        *[{"verdict": "pass", "judged_by": ("numpy",)}] * lacking,
        *[{"verdict": "inconclusive", "reason": "numpy and cupy disagree"}] * disputed,
    ]
    for index, fields in enumerate(records):
        tally.add(CaseRecord(case=index, family="graph", device=device, **fields))
    text = to_markdown(summary_blocks(tally.summary(interrupted=False)))
    assert (f"cupy {judged}" in text, "cupy failed" in text) == (judged > 0, warns)


def test_the_likely_new_are_the_least_familiar(tally):
    def familiarity(*operators, **fields):
        fields = {"silent": True, "symptom": "wrong-result: wrong values"} | fields
        record = CaseRecord(
            case=0, family="graph", verdict="finding", operators=operators, **fields
        )
        return tally.familiarity(record)

    is_chosen(tally, "wrong-result: wrong values", silent=True, operators=("exp",))
    assert familiarity("exp", introduced=True) == familiarity(silent=False, symptom="crash: new")
    assert familiarity("exp", introduced=True) < familiarity("exp", "sum") < familiarity("exp")


def test_the_summary_says_how_many_cases_took_the_quick_route(tally):
    for quick in (True, True, False):
        tally.add(CaseRecord(case=tally.cases, family="graph", verdict="pass", quick=quick))
    text = to_markdown(summary_blocks(tally.summary(interrupted=False)))
    assert any("Quick route" in line and "2 cases" in line for line in text.splitlines())
