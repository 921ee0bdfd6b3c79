"""A report before it has a format. Every string in it is text, never markup."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# What drives a terminal, reorders what is shown, or cannot be in XML or UTF-8.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_WEB_ADDRESS = re.compile(r"https?://[\w-][\w.:-]*(?:[/?#][\w.~:/?#@!$&'()*+,;=%-]*)?", re.ASCII)


class Code(str):
    """A name, a command or a message, set in monospace."""


class Link(str):
    """A web address. Make one with `link`."""


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    spans: Sequence[str]


class Listing(NamedTuple):
    text: str
    language: str = "text"


class Fields(NamedTuple):
    pairs: Sequence[tuple[str, str]]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = Heading | Paragraph | Listing | Fields | Table


def paragraph(*spans: str) -> Paragraph:
    return Paragraph(spans)


def fields(pairs: Mapping[str, str | None]) -> Fields:
    """Without those that have no value."""
    return Fields([(name, value) for name, value in pairs.items() if value])


def section(title: str, *blocks: Block) -> list[Block]:
    """Without its empty blocks, and nothing at all if no block is left."""
    kept = [b for b in blocks if (b.rows if isinstance(b, Table) else b[0])]
    return [Heading(title), *kept] if kept else []


def link(address: str) -> Link | Code:
    """An entry edited by hand may hold anything where its link should be."""
    return Link(address) if _WEB_ADDRESS.fullmatch(address) else Code(address)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    return re.sub(r"[\n\t]+", " ", printable(text))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"
