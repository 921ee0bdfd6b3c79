"""How much a bug matters. It reads the content of `entry.json`, so that `list` needs no models."""

from typing import Any, NamedTuple, Self

from oracles.verdicts import is_like, symptom_text

SILENT_KINDS = ("wrong-result", "memory", "race")
# Each pair with the worse first, and the pair that counts most first.
WORDS = (("silent", "loud"), ("default", "optional"), ("common", "odd"))
# The kinds of program that a user who only compiles a model does not write.
_WRITTEN_BY_HAND = {
    "scheduled": "a schedule",
    "staging": "a kernel",
    "mixed": "target attributes",
    "drawn-kernel": "a kernel",
    "tir-module": "a kernel",
    "recipe": "a library kernel",
    "gradient": "differentiation",
    "indices": "a call of the analyser",
}
# As `triage.blame.needs` words them.
_ODD = {"an empty tensor", "a sub-byte type", "an extreme value", "float64"}


class Harm(NamedTuple):
    """The worst sorts first."""

    is_loud: bool
    is_optional: bool
    is_odd: bool
    # The rest break ties. The types of a result are soon noticed, and its values are not.
    is_of_a_type: bool
    # TVM's tests on a CPU could catch it.
    is_on_llvm_too: bool
    conditions: int

    @classmethod
    def of(cls, entry: Any) -> Self:
        symptom, blame = entry["evidence"]["symptom"], entry.get("blame") or {}
        conditions = entry.get("needs", ())
        return cls(
            is_loud=symptom["kind"] not in SILENT_KINDS,
            is_optional=bool(needs(entry)),
            # A null pointer's symptom names the empty tensor, even one that TVM has made itself.
            is_odd=any(odd in conditions or odd in symptom["message"] for odd in _ODD),
            is_of_a_type=symptom["kind"] == "wrong-result" and "values" not in symptom["message"],
            is_on_llvm_too=blame.get("llvm") != "pass",
            conditions=len(conditions),
        )

    def __str__(self) -> str:
        return ", ".join(pair[flag] for pair, flag in zip(WORDS, self, strict=False))


def needs(entry: Any) -> list[str]:
    """What it takes beyond a model, stock TVM and the default pipeline."""
    program, build = entry["case"]["program"], entry["case"].get("build", {})
    pipeline, matrix = (
        build.get("pipeline", "default"),
        (entry.get("blame") or {}).get("matrix", {}),
    )
    is_default = pipeline == "default" or "same" in matrix.get("default", {}).values()
    wanted = (
        "a schedule" if program.get("schedule") else _WRITTEN_BY_HAND.get(program["type"]),
        program.get("how", {}).get("passes") and "an optional pass",
        build.get("config") and "an option",
        not is_default and f"pipeline {pipeline}",
        not releases(entry) and "our fixes",
    )
    return [each for each in wanted if each]


def is_release(label: str) -> bool:
    """The label of a changed TVM has a digest of its files."""
    return "@" not in label


def releases(entry: Any) -> list[str]:
    """Those on which stock TVM has shown the bug, the oldest first."""
    own = entry["evidence"]["symptom"]
    text = symptom_text(own["kind"], own.get("place", ""), own["message"])
    stock = (s for s in entry.get("outcomes", ()) if not (s["fixes"] or s.get("patches")))
    alike = (
        s for s in stock if is_like(text, s.get("symptom", ""), silent=own.get("silent", False))
    )
    return sorted({seen["tvm"] for seen in alike})
