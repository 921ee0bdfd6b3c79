"""The words that outcomes are sorted by. `list` needs them without the models that use them."""

from typing import Literal, get_args

Kind = Literal["crash", "invalid-cuda", "launch", "memory", "race", "wrong-result", "hang"]
Verdict = Literal["pass", "finding", "unsupported", "inconclusive", "harness-error"]
Stage = Literal["reference", "build", "compile", "run", "compare"]

VERDICTS: tuple[Verdict, ...] = tuple(v for v in get_args(Verdict) if v != "harness-error")
