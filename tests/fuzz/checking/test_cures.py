import itertools

import pytest

from fuzz.checking.cures import least_cure

FIXES = [*"abcdefg"]


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_just_the_fixes_that_are_needed_together_are_found(size):
    for needed in itertools.combinations(FIXES, size):
        assert least_cure(FIXES, {*needed}.issubset) == [*needed]


def test_of_two_cures_one_is_named():
    assert least_cure(FIXES, lambda chosen: "c" in chosen or "f" in chosen) == ["c"]


def test_anything_short_of_a_pass_is_no_cure():
    assert least_cure(FIXES, lambda chosen: False) == []
