"""Lengths of time, as a user writes them."""

import math
import re

from triage.errors import BadInput

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_duration(text: str, given_as: str) -> float:
    part = r"(\d+(?:\.\d+)?)([dhms]|$)"
    is_valid = re.fullmatch(f"(?:{part})+", text)
    seconds = sum(float(n) * _SECONDS[unit or "s"] for n, unit in re.findall(part, text))
    if not is_valid or not 0 < seconds < math.inf:
        raise BadInput(f'{given_as} "{text}" is not a duration such as 90s, 15m or 1h30m.')
    return seconds
