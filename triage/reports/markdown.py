"""Blocks as GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from triage.reports.document import (
    Block,
    Code,
    Fields,
    Heading,
    Link,
    Listing,
    Paragraph,
    Table,
    one_line,
    printable,
)

# GitHub finds mentions, issue numbers, emoji and addresses after it has undone backslashes, so
# only a code span keeps a word inert. These words need none.
_PLAIN_WORD = re.compile(r"(?!.*(?i:www\.|gh-\d))[(']?[^\W_](?:[^\W_]|[.,;'%/-])*[:).,;]*")


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks)) + "\n"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_inline(text)}"
        case Paragraph(spans):
            return "".join(map(_inline, spans)).strip()
        case Listing(text, language):
            fence = _backticks(text, at_least=3)
            return "\n".join([fence + language, printable(text).strip("\n"), fence])
        case Fields(pairs):
            return "\n".join(f"- **{_inline(name)}:** {_inline(value)}" for name, value in pairs)
        case Table(header, rows):
            return "\n".join([_row(header), "|" + "---|" * len(header), *map(_row, rows)])


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(_inline(cell).replace("|", r"\|") for cell in cells) + " |"


def _inline(span: str) -> str:
    text = one_line(span)
    if isinstance(span, Link):
        return f"<{text}>"
    if isinstance(span, Code):
        return _code(text)
    return " ".join(
        word if _is_inert(word, is_first=n == 0) else _code(word)
        for n, word in enumerate(text.split(" "))
    )


def _is_inert(word: str, *, is_first: bool) -> bool:
    # At the start of a line, a sign would begin a list.
    is_sign = word in ("-", "+", "/", "%") and not is_first
    return is_sign or not word.strip(".,:;()") or bool(_PLAIN_WORD.fullmatch(word))


def _code(text: str) -> str:
    ticks, pad = _backticks(text, at_least=1), " " * ("`" in text)
    return text and f"{ticks}{pad}{text}{pad}{ticks}"


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
