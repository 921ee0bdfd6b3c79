"""How much a bug matters. It reads the content of `entry.json`, so that `list` needs no models."""

import re
from typing import Any, NamedTuple, Self

from oracles.verdicts import is_like, symptom_text

SILENT_KINDS = ("wrong-result", "memory", "race")
# Each pair with the worse first.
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
# The operators of the real models that we check, as Relax, ONNX and PyTorch name them.
_COMMON = """
add addmm arange astype avgpool averagepool batchnorm batchnormalization bmm broadcastto cast cat
concat const constantofshape conv div divide embedding equal erf exp expand expanddims flatten
gather gelu gemm globalaveragepool layernorm layernormalization linear matmul maxpool mean mm mul
multiply permute permutedims pow power range reducemean relu reshape rsqrt
scaleddotproductattention shape sigmoid slice softmax split sqrt squeeze stridedslice sub subtract
take tanh transpose unsqueeze view where
"""


class Harm(NamedTuple):
    """The likeliest to meet a real model sorts first, and of those the worst."""

    # No real model has met it yet.
    is_unmet: bool
    # It takes more than common operators on common values, or it is a matter of a few roundings.
    is_unlikely: bool
    is_loud: bool
    is_optional: bool
    is_odd: bool
    # The rest break ties. The types of a result are soon noticed, and its values are not.
    is_of_a_type: bool
    # TVM's tests on a CPU could catch it.
    is_on_llvm_too: bool
    # Minus the number of ways in which it has shown.
    rarity: int
    conditions: int
    # Of its reduced case's title: a simpler program is part of more models.
    length: int

    @classmethod
    def of(cls, entry: Any) -> Self:
        symptom, blame = entry["evidence"]["symptom"], entry.get("blame") or {}
        conditions = entry.get("needs", ())
        # A null pointer's symptom names the empty tensor, even one that TVM has made itself.
        is_odd = any(odd in conditions or odd in symptom["message"] for odd in _ODD)
        is_slight = (entry["evidence"].get("mismatch") or {}).get("is_slight", False)
        is_optional, program = bool(needs(entry)), entry["title"].rpartition(", on ")[2]
        return cls(
            is_unmet=not entry.get("met_in"),
            is_unlikely=is_optional or is_odd or is_slight or _has_a_rare_operator(program),
            is_loud=symptom["kind"] not in SILENT_KINDS,
            is_optional=is_optional,
            is_odd=is_odd,
            is_of_a_type=symptom["kind"] == "wrong-result" and "values" not in symptom["message"],
            is_on_llvm_too=blame.get("llvm") != "pass",
            rarity=-len(entry["signatures"]),
            conditions=len(conditions),
            length=len(program),
        )

    def __str__(self) -> str:
        flags = self.is_loud, self.is_optional, self.is_odd
        return ", ".join(pair[flag] for pair, flag in zip(WORDS, flags, strict=True))


def _has_a_rare_operator(program: str) -> bool:
    names = re.findall(r"(\w+)(?:\.default|\.Tensor)?(?:\(| →)|→ (\w+)", program)
    return bool(
        {re.sub(r"_|\dd", "", "".join(each).lower()) for each in names} - {*_COMMON.split()}
    )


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
        program.get("decompose") is False and "run_ep_decomposition=False",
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
