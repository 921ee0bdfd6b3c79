"""The option `--dim`."""

from collections.abc import Collection, Iterable

from generators.inputs import MAX_ELEMENTS
from triage.errors import BadInput

Dims = dict[str, tuple[int, ...]]


def parse_dims(texts: Iterable[str]) -> Dims:
    """A name that is given twice has the sizes of both."""
    dims: Dims = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.rpartition("="))
        words = [word.strip() for word in listed.split(",")]
        if not name or "=" in name or not all(map(str.isdecimal, words)):
            raise BadInput(
                f'--dim "{text}" is not one name with its sizes, such as batch=1,8. '
                "Give --dim again for another name."
            )
        if max(sizes := [*map(int, words)]) > MAX_ELEMENTS:
            raise BadInput(f'--dim "{text}" is too large; the limit is {MAX_ELEMENTS}.')
        dims[name] = tuple(dict.fromkeys([*dims.get(name, ()), *sizes]))
    return dims


def require_known(dims: Dims, names: Collection[str]) -> None:
    if unknown := sorted(dims.keys() - names):
        there = f"they have: {', '.join(sorted(names))}" if names else "they have none"
        raise BadInput(f'--dim: no file has a dimension named "{unknown[0]}" ({there}).')
