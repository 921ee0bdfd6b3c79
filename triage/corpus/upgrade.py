"""The one step from what any release has stored to what the models of this one take."""

from typing import Any

_OF_AN_OUTCOME = ("passes", "failed_pass", "primitives")
_OF_A_SETUP = ("without_passes", "without_rules")
# The fields that only earlier formats have: of a summary or a journal's line, and by their owner.
_RETIRED = ("route", "proved", "routes", "unreduced")
_RETIRED_IN = {
    "evidence": _OF_AN_OUTCOME,
    "outcome": _OF_AN_OUTCOME,
    "found_with": _OF_A_SETUP,
    "setup": _OF_A_SETUP,
    "cause": ("trigger", "quirk"),
}
FORMAT = 3


def upgraded(stored: Any) -> Any:
    """An entry, a waiting failure, a run's settings, its summary or a line of its journal."""
    if not isinstance(stored, dict):
        return stored
    data = {
        key: _without(value, _RETIRED_IN.get(key, ()))
        for key, value in _without(stored, _RETIRED).items()
    }
    if data.get("format") in range(1, FORMAT):
        data["format"] = FORMAT
    if data.get("cause") != (cause := stored.get("cause")):
        data["needs"] = _needs(cause)
    return data


def _without(data: Any, names: tuple[str, ...]) -> Any:
    return {k: v for k, v in data.items() if k not in names} if isinstance(data, dict) else data


def _needs(cause: Any) -> Any:
    """A trigger and a quirk once told bugs apart. Now they only describe one."""
    needs, quirk = cause.get("trigger", []), cause.get("quirk")
    return [*needs, f"a TVM in which {quirk}"] if quirk and isinstance(needs, list) else needs
