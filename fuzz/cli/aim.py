"""`run --op`, `--rule`, `--pass` and `--dtype`."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Annotated

from typer import Option

from fuzz.output import note
from generators.aim import ROUTES, Aim, as_emphasis, follows, route_to, routes
from generators.ops import OPS
from generators.plan import Route, spelling
from triage.errors import BadInput

_Names = list[str] | None
Ops = Annotated[
    _Names,
    Option("--op", metavar="NAME", help="Aim at this Relax, ONNX or PyTorch operator. Repeatable."),
]
Rules = Annotated[
    _Names, Option("--rule", metavar="NAME", help="Aim at this dlight rule. Repeatable.")
]
Passes = Annotated[_Names, Option("--pass", metavar="NAME", help="Aim at this pass. Repeatable.")]
Dtypes = Annotated[_Names, Option("--dtype", metavar="NAME", help="Aim at this dtype. Repeatable.")]

# Each of these cases is itself the best of many draws.
_PROBES = 3
# How the name of an operator may begin, by the library that it then belongs to.
_PREFIXES = {
    "relax": ("relax.", "R.", "tvm."),
    "onnx": ("onnx.", "ai.onnx.", "com.microsoft."),
    "torch": ("torch.", "aten.", "F.", "Tensor."),
}


def read_aim(given: Mapping[str, _Names]) -> dict[str, tuple[str, ...]]:
    """In our own spelling and order, so that two ways to write one aim are equal."""
    return {
        kind: tuple(sorted({_known(kind, name) for name in names}))
        for kind, names in given.items()
        if names
    }


def _known(kind: str, given: str) -> str:
    # An ATen operator's overload comes after its name.
    name = re.sub(r"(aten\.\w+)\..*", r"\1", given.strip().removesuffix("()").replace("::", "."))
    known = _operators(name) if kind == "op" else [*ROUTES[kind]]
    if alike := [each for each in known if spelling(each) == spelling(name)]:
        return _meant(name, alike)
    for other, names in ROUTES.items():
        if other != kind and spelling(name) in map(spelling, names):
            raise BadInput(f'--{kind} does not know "{given}". Give it to --{other}.')
    spelled = {spelling(each): each for each in reversed(known)}
    nearest = (
        spelled[each] for each in difflib.get_close_matches(spelling(name), spelled, cutoff=0)
    )
    raise BadInput(f'--{kind} does not know "{given}" (the nearest are: {", ".join(nearest)}).')


def _operators(name: str) -> list[str]:
    """Those that it may mean, with Relax's first. The other tables are slow to load."""
    libraries = [each for each, starts in _PREFIXES.items() if name.startswith(starts)]
    if name in ROUTES["op"] or libraries == ["relax"]:
        return [*ROUTES["op"]]
    from generators.families.onnx.models import operators
    from generators.families.torch_modules import rows_by_name

    others = (
        f"{each}.{operator}"
        for each in libraries or ("onnx", "torch")
        for operator in (operators() if each == "onnx" else rows_by_name())
    )
    return [*(() if libraries else ROUTES["op"]), *others]


def _meant(name: str, alike: Sequence[str]) -> str:
    """The one that is written most as it is."""
    last = name.rpartition(".")[2]
    exact = [each for each in alike if f".{each}".endswith(f".{name}")]
    best = (exact or [each for each in alike if f".{each}".endswith(f".{last}")] or alike)[0]
    return last if alike[0] in OPS and best == f"onnx.{last}" else best


def require_reachable(aim: Aim, families: Sequence[str]) -> None:
    """A run that missed a part of its aim would end with a "nothing new" that means nothing."""
    from generators.families import draw_case

    for kind, names in aim.items():
        for name in names:
            rivals = ("rule", "pass") if kind in ("rule", "pass") else (kind,)
            part = {k: v for k, v in aim.items() if k not in rivals} | {kind: (name,)}
            emphasis, own = as_emphasis(part), route_to(kind, name)
            # It is a row of that family's table, and to draw it may take seconds.
            if [*part] == ["op"] and "." in name and own.families[0] in families:
                continue
            # An operator is itself in any family, but a rule or a pass needs those of its route.
            is_anywhere = "op" in part and part.keys() <= {"op", "dtype"}
            drawn = (draw_case(families, 0, index, 1, emphasis) for index in range(_PROBES))
            if not any(
                (is_anywhere or family in (route.families or families)) and follows(case, route)
                for family, case in drawn
                for route in routes(emphasis)
            ):
                options = " ".join(f"--{k} {each}" for k, v in part.items() for each in v)
                raise BadInput(
                    f"no case of {', '.join(families)} fits {options}. "
                    "Leave out one of these options, or --family."
                )
            if own == Route():
                note(f"warning: no case suits {name} better than another, so it narrows nothing.")
