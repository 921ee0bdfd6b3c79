import pytest

from triage.blame.cause import Cause

PAD = Cause(symptom="wrong-result: wrong values", silent=True, step="LegalizeOps", operator="pad")
CRASH = Cause(symptom="crash in a.cc: divide by zero", silent=False, trigger=("an empty tensor",))


@pytest.mark.parametrize(
    ("known", "newcomer", "is_one_bug"),
    [
        (PAD, PAD.but(symptom="memory: global out of bounds"), True),
        (PAD, PAD.but(symptom="wrong-result: wrong shape"), False),
        (PAD, PAD.but(operator="flip"), False),
        (PAD, PAD.but(step="importer"), False),
        (PAD.but(trigger=["mode=edge"]), PAD.but(trigger=["float64", "mode=edge"]), True),
        (PAD.but(trigger=["mode=edge"]), PAD, False),
        (PAD, PAD.but(change="mine.py"), False),
        (PAD.but(change="mine.py"), PAD, False),
        (PAD.but(change="a.py"), PAD.but(change="a.py", symptom="race: shared race"), True),
        (PAD.but(change="a.py"), PAD.but(change="a.py", step="UnrollLoop"), False),
        (PAD.but(fix="one"), CRASH.but(fix="one"), True),
        (PAD.but(fix="one"), PAD.but(fix="two"), False),
        (PAD.but(fix="one"), PAD, False),
        (PAD.but(quirk="q"), PAD.but(quirk="q", operator="flip"), True),
        (PAD.but(quirk="q"), PAD, False),
        (CRASH, CRASH.but(step="FuseOps"), True),
        (CRASH, CRASH.but(trigger=[]), False),
    ],
)
def test_which_failures_are_one_bug(known, newcomer, is_one_bug):
    assert known.covers(newcomer) == is_one_bug
