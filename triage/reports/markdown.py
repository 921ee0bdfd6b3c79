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
# A quotation in backticks, or a call with its arguments, counts as one.
_WORD = re.compile(r"(?:`[^`]{1,200}`|(?<=\w)\((?:[^()]|\([^()]{0,200}\)){0,200}\)|[^ ])+")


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
    return _WORD.sub(lambda found: _word(found[0], is_first=found.start() == 0), text)


def _word(word: str, *, is_first: bool) -> str:
    """The punctuation of the sentence around it stays outside its code span."""
    if _is_inert(word, is_first=is_first):
        return word
    code = word.rstrip(".,:;")
    before, after = "", word[len(code) :]
    if code.startswith("(") and code.endswith(")") and len(code) > 2:
        before, code, after = "(", code[1:-1], f"){after}"
    return before + _code(re.sub(r"^`([^`]*[^`\s][^`]*)`$", r"\1", code)) + after


def _is_inert(word: str, *, is_first: bool) -> bool:
    # At the start of a line, a sign would begin a list.
    is_sign = word in ("-", "+", "/", "%") and not is_first
    return is_sign or not word.strip(".,:;()") or bool(_PLAIN_WORD.fullmatch(word))


def _code(text: str) -> str:
    ticks, pad = _backticks(text, at_least=1), " " * ("`" in text)
    return text and f"{ticks}{pad}{text}{pad}{ticks}"


def _backticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
