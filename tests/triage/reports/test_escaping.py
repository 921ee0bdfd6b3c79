"""Text from TVM or from a user's file stays text. `test_page` does the same for HTML."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.triage.reports.samples import HOSTILE, hostile_entry
from triage.reports.document import printable
from triage.reports.issue import issue_markdown
from triage.reports.junit import run_junit
from triage.reports.markdown import to_markdown
from triage.reports.summary import summary_blocks

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def structure(markdown):
    """Its blocks and inline markup, after checking that its prose holds nothing live."""
    blocks = PARSER.parse(markdown)
    inline = [child for block in blocks for child in block.children or ()]
    prose = " ".join(token.content for token in inline if token.type == "text")
    assert not re.search(r"[@#<>`|\\]|GH-\d|www\.|://|:\w+:", prose)
    return [token.type for token in blocks + inline if token.type not in ("text", "code_inline")]


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        "`",
        "a\\",
        "a|b",
        "a\\|b",
        "``` a",
        "<!--",
        "~~a~~ _b_",
        "www.example.org",
        "\n\n- a",
    ],
)
def test_no_text_changes_the_structure_of_an_issue(text):
    hostile, harmless = (issue_markdown(hostile_entry(each), Path()) for each in (text, "word"))
    assert structure(hostile) == structure(harmless)
    listings = [token.content for token in PARSER.parse(hostile) if token.type == "fence"]
    assert printable(text).strip() in listings[0]


def test_a_summary_in_markdown_has_no_markup_but_its_own(hostile_night):
    found = set(structure(to_markdown(summary_blocks(hostile_night))))
    assert not found & {"html_block", "html_inline", "link_open", "fence", "em_open"}


def test_junit_stays_well_formed(hostile_night):
    root = ElementTree.fromstring(run_junit(hostile_night).encode())
    assert root.find(".//failure").get("message") == f"new: {printable(HOSTILE)}"


@pytest.mark.parametrize("command", ["list", "list --json", "show hostile", "report hostile"])
def test_nothing_drives_the_terminal(hostile_night, tvm_fuzz, command):
    status, out, _ = tvm_fuzz(*command.split())
    assert status == 0
    assert "someone" in out
    assert out.replace("\n", "").isprintable()


def test_a_title_cannot_forge_a_line_of_the_list(hostile_night, tvm_fuzz):
    assert len(tvm_fuzz("list").out.splitlines()) == 2
