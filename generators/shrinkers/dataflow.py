"""Which parts of a dataflow graph to try alone, whatever its nodes are made of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Wiring(NamedTuple):
    operands: Sequence[str]
    results: Sequence[str]


class Part(NamedTuple):
    """Nodes by position. What they use and do not make becomes an input, at its real value."""

    nodes: tuple[int, ...]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def smaller_parts(graph: Sequence[Wiring], outputs: Sequence[str]) -> Iterator[Part]:
    """Runs of consecutive nodes, then everything but one node, then one output fewer."""
    count = len(graph)
    runs = [range(start, start + size) for size, start in _windows(count)]
    all_but_one = [[n for n in range(count) if n != left] for left in range(count) if count > 1]
    parts = [_part(graph, nodes, outputs) for nodes in (*runs, *all_but_one)]
    everything = _part(graph, range(count), outputs)
    if len(outputs) > 1:
        parts += [_needed_for(graph, range(count), [name]) for name in outputs]
    return (part for part in dict.fromkeys(parts) if part.nodes and part != everything)


def _windows(count: int) -> Iterator[tuple[int, int]]:
    # Halves find one bad node among many in a few tries; single nodes are best among a few.
    sizes = [1, 2] if count <= 5 else [(count + 1) // 2, (3 * count + 3) // 4]
    for size in sizes:
        step = max(size // 2, 1)
        for start in dict.fromkeys([0, count - size, *range(0, count - size, step)]):
            if size < count:
                yield size, start


def _part(graph: Sequence[Wiring], nodes: Sequence[int], outputs: Sequence[str]) -> Part:
    """Its outputs are what the rest of the graph, or the caller, takes from it."""
    outside = {name for n, node in enumerate(graph) if n not in nodes for name in node.operands}
    results = [name for n in nodes for name in graph[n].results if name]
    inside = {name for n in nodes for name in graph[n].operands}
    # A value with a consumer inside stays internal: exposing it would undo their fusion.
    wanted = [name for name in results if name in outputs or name in outside - inside]
    return _needed_for(graph, nodes, wanted)


def _needed_for(graph: Sequence[Wiring], nodes: Sequence[int], outputs: Sequence[str]) -> Part:
    needed = set(outputs)
    kept: list[int] = []
    for n in reversed(nodes):
        if needed.intersection(graph[n].results):
            needed.update(graph[n].operands)
            kept.insert(0, n)
    made = {name for n in kept for name in graph[n].results}
    used = [name for n in kept for name in graph[n].operands if name and name not in made]
    return Part(tuple(kept), tuple(dict.fromkeys(used)), tuple(o for o in outputs if o in made))
