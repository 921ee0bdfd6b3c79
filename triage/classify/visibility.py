"""What shows a fault on a real card: a tool of compute-sanitizer, or nothing."""

import re
from typing import NamedTuple

from oracles.outcome import Outcome

_WARP = 32
_RACE = re.compile(
    r"thread \((\d+)(, \d+, \d+)\) writes on line (\d+).* thread \((\d+)\2\), line (\d+)"
)


class Visibility(NamedTuple):
    # Empty where only the simulator is known to show it.
    tool: str
    remark: str = ""

    def advice(self, command: str) -> str:
        if not self.tool:
            return f"Only the simulator is known to show this fault. {self.remark}"
        return (
            f"A GPU may hide this fault. There, run `{self.under(command)}`. {self.remark}".strip()
        )

    def under(self, command: str) -> str:
        return f"compute-sanitizer --tool {self.tool} --error-exitcode 1 {command}"


# The first rule that fits "symptom: address" decides.
_RULES: dict[str, Visibility | None] = {
    # The card refuses it by itself.
    "impossible allocation": None,
    "barrier|shuffle mask|partial warp": Visibility("synccheck"),
    "^shared.* asynchronous copy": Visibility("racecheck"),
    "^shared.* race": Visibility(
        "racecheck", "Read its output, since a race within a warp is only a warning."
    ),
    "race": Visibility("", "racecheck covers shared memory only."),
    "uninitialised.* global allocation": Visibility("initcheck"),
    "uninitialised": Visibility("", "initcheck covers global memory only."),
    r"\blocal\b": Visibility(
        "", "memcheck does not know the bounds of a local array, which may even be in registers."
    ),
    "shared.* out of bounds": Visibility(
        "memcheck", "It cannot see an overrun that lands in another shared array."
    ),
}
# On an H100, racecheck reported a read after another lane's write, and not this.
_IN_ORDER = Visibility("", "A warp makes this read before the write, and racecheck may miss it.")


def visibility(evidence: Outcome) -> Visibility | None:
    """None for a bug that a card shows with no tool."""
    symptom = evidence.symptom
    if symptom is None or symptom.kind not in ("memory", "race"):
        return None
    facts = f"{symptom.message}: {evidence.access.address if evidence.access else ''}"
    rules = (found for pattern, found in _RULES.items() if re.search(pattern, facts))
    found = next(rules, Visibility("memcheck" if symptom.kind == "memory" else ""))
    is_hidden = found and found.tool == "racecheck" and _reads_first_in_one_warp(evidence.message)
    return _IN_ORDER if is_hidden else found


def _reads_first_in_one_warp(message: str) -> bool:
    if not (race := _RACE.search(message)) or "read-write" not in message:
        return False
    writer, write_line, reader, read_line = map(int, race.group(1, 3, 4, 5))
    return writer // _WARP == reader // _WARP and read_line < write_line
