"""`run --op`, `--rule`, `--pass` and `--dtype`."""

import difflib
from collections.abc import Mapping, Sequence
from typing import Annotated

from typer import Option

from fuzz.output import note
from generators.aim import ROUTES, Aim, as_emphasis, follows, routes
from generators.plan import Route
from triage.errors import BadInput

_Names = list[str] | None
Ops = Annotated[_Names, Option("--op", metavar="NAME", help="Aim at this operator. Repeatable.")]
Rules = Annotated[
    _Names, Option("--rule", metavar="NAME", help="Aim at this dlight rule. Repeatable.")
]
Passes = Annotated[_Names, Option("--pass", metavar="NAME", help="Aim at this pass. Repeatable.")]
Dtypes = Annotated[_Names, Option("--dtype", metavar="NAME", help="Aim at this dtype. Repeatable.")]

# Each of these cases is itself the best of many draws.
_PROBES = 3


def read_aim(given: Mapping[str, _Names]) -> dict[str, tuple[str, ...]]:
    """In our own spelling and order, so that two ways to write one aim are equal."""
    return {
        kind: tuple(sorted({_known(kind, name) for name in names}))
        for kind, names in given.items()
        if names
    }


def _plain(name: str) -> str:
    return name.strip().removesuffix("()").rpartition(".")[2].replace("_", "").lower()


def _known(kind: str, name: str) -> str:
    known = {_plain(each): each for each in ROUTES[kind]}
    if (plain := _plain(name)) in known:
        return known[plain]
    for other, names in ROUTES.items():
        if plain in map(_plain, names):
            raise BadInput(f'--{kind} does not know "{name}". Give it to --{other}.')
    nearest = ", ".join(known[each] for each in difflib.get_close_matches(plain, known, cutoff=0))
    raise BadInput(f'--{kind} does not know "{name}" (the nearest are: {nearest}).')


def require_reachable(aim: Aim, families: Sequence[str]) -> None:
    """A run that missed a part of its aim would end with a "nothing new" that means nothing."""
    from generators.families import draw_case

    for kind, names in aim.items():
        for name in names:
            rivals = ("rule", "pass") if kind in ("rule", "pass") else (kind,)
            part = {k: v for k, v in aim.items() if k not in rivals} | {kind: (name,)}
            emphasis = as_emphasis(part)
            drawn = (draw_case(families, 0, index, 1, emphasis) for index in range(_PROBES))
            if not any(
                family in (route.families or families) and follows(case, route)
                for family, case in drawn
                for route in routes(emphasis)
            ):
                options = " ".join(f"--{k} {each}" for k, v in part.items() for each in v)
                raise BadInput(
                    f"no case of {', '.join(families)} fits {options}. "
                    "Leave out one of these options, or --family."
                )
            if ROUTES[kind][name] == Route():
                note(f"warning: no case suits {name} better than another, so it narrows nothing.")
