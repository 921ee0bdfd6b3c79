"""A case is valid when it is made, and after every edit."""

import itertools

import numpy as np
import pytest
from pydantic import ValidationError

from generators.case import Case
from generators.families import draw_case
from generators.family_rows import CORE_FAMILIES, FAMILIES
from tests.support import chain, tensor

CASE = chain(tensor([1, 2]), "negative")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda: CASE.but(inputs=CASE.inputs * 2), "same name"),
        (lambda: CASE.but(reruns=[{"n": -1}]), "greater than or equal to 0"),
        (lambda: CASE.but(program={"type": "poem"}), "unknown type 'poem'"),
        (lambda: CASE.built_with(pipeline="shortest"), "pipeline"),
        (lambda: CASE.built_with(opt=0), "Extra inputs"),
        (lambda: CASE.edited(outputs=["not a name"]), "not an identifier"),
        (lambda: CASE.inputs[0].but(shape=(3,)), "2 values for shape"),
    ],
)
def test_an_edit_cannot_make_an_invalid_case(edit, cause):
    with pytest.raises(ValidationError, match=cause):
        edit()


def quick_or_slow(family):
    return pytest.param(family, marks=[pytest.mark.slow] * (family not in CORE_FAMILIES))


@pytest.mark.parametrize("family", [quick_or_slow(name) for name in FAMILIES])
def test_every_shrinker_proposes_only_cases_that_survive_json(family):
    proposed = 0
    for index in range(8):
        case = draw_case([family], 3, index)[1].explicit()
        structure, details, _ = case.program.shrinkers(case)
        with np.errstate(all="ignore"):
            for shrinker in (*structure, *details):
                for candidate in itertools.islice(shrinker(case), 8):
                    text = candidate.model_dump_json()
                    assert Case.model_validate_json(text).model_dump_json() == text
                    proposed += 1
    assert proposed > 30
