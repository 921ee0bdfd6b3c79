import pytest

from fuzz.durations import parse_duration
from triage.errors import BadInput


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1h 30m", 5400), ("8H", 28800), (".5h", 1800), ("30min", 1800), ("1 h", 3600), ("90", 90)],
)
def test_a_duration_as_people_type_it(text, seconds):
    assert parse_duration(text, "--time") == seconds


@pytest.mark.parametrize("text", ["1h30", "1:30", "soon", "-1h", ""])
def test_an_ambiguous_one_is_refused(text):
    with pytest.raises(BadInput, match="--time"):
        parse_duration(text, "--time")
