"""Lengths of time, as a user writes them."""

import math
import re

import pytimeparse2

from triage.errors import BadInput


def parse_duration(text: str, given_as: str) -> float:
    if re.fullmatch(r"\s*\d+:\d+\s*", text):
        raise BadInput(f'{given_as} "{text}" could be hours or minutes. Write it as 1h30m or 90s.')
    # What follows minutes can only be seconds. What follows hours is left to be refused.
    seconds = pytimeparse2.parse(re.sub(r"(?<=\dm)[\d.]+$", r"\g<0>s", text))
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise BadInput(f'{given_as} "{text}" is not a duration such as 90s, 15m or 1h30m.')
    return seconds
