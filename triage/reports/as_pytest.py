"""An entry as one file in the style of TVM's own test suite."""

import base64
import re
import textwrap
from pathlib import Path

from oracles.outcome import DEVICE_WORDS
from triage.classify.visibility import visibility
from triage.corpus.entry import Entry
from triage.errors import BadInput
from triage.reports.repro import (
    TEMPLATES,
    TIME_LIMIT,
    Reproducer,
    architecture_remark,
    stored_prelude,
)

_IMPORT = re.compile(r"^(?:import [\w.]+(?: as \w+)?|from [\w.]+ import [\w, ]+)\n+", re.MULTILINE)
_WIDTH = 88
# The fixtures and imports that the template uses for these kinds of bug.
_NEEDS = {
    "hang": (["request"], ["import signal"]),
    "invalid-cuda": (
        ["tmp_path", "monkeypatch"],
        [
            "import os",
            "import glob",
            "import sysconfig",
            "from tvm.support import nvcc",
        ],
    ),
}


def pytest_source(entry: Entry, folder: Path) -> str:
    prelude = stored_prelude(entry, folder)
    on_llvm = bool(entry.blame and entry.blame.llvm == "same")
    try:
        reproducer = Reproducer(entry, prelude, on_llvm=on_llvm)
    except Exception as error:
        raise BadInput(f"the case of {entry.id} cannot be made a test: {error!r}.") from None
    runs = entry.needs_a_device and not on_llvm
    body = f"{reproducer.build}\n{reproducer.check}"
    # Inside the test, what the script keeps at its top level is a local.
    body = re.sub(r"(?m)^( +)global ", r"\1nonlocal ", body)
    # Left in the test, an import would make its name a local that earlier lines cannot read.
    imports = {line.strip() for line in _IMPORT.findall(body)} | {"import tvm.testing"}
    needs = {
        "import base64": any(isinstance(each, bytes) for each in reproducer.files.values()),
        "import pytest": runs,
    }
    fixtures, its_imports = _NEEDS.get(entry.kind, ([], []))
    imports |= {*its_imports, *(line for line, is_needed in needs.items() if is_needed)}
    return TEMPLATES.get_template("test.py.jinja").render(
        name=entry.id.replace("-", "_"),
        kind=entry.kind,
        docstring=_docstring(entry, bool(prelude), on_llvm),
        imports=sorted(imports, key=lambda line: ("tvm" in line, line.startswith("from"), line)),
        fixtures=dict.fromkeys(["tmp_path"] * bool(reproducer.files) + fixtures),
        runs=runs,
        body=re.sub(r"\n{3,}", "\n\n", _IMPORT.sub("", body)).strip(),
        files={name: _literal(content) for name, content in reproducer.files.items()},
        time_limit=TIME_LIMIT,
    )


def _docstring(entry: Entry, changes_tvm: bool, on_llvm: bool) -> str:
    hidden, died = visibility(entry.evidence), re.match(r"SIG[A-Z]+", entry.evidence.message)
    paragraphs = [
        entry.title,
        entry.own_note,
        f"Seen with TVM {entry.evidence.tvm} on {DEVICE_WORDS[entry.found_with.device]}. "
        f"Found and reduced by tvm-fuzz, as {entry.id}.",
        entry.upstream and f"See {entry.upstream}",
        died and f"The bug kills the process with {died[0]}.",
        entry.flaky_rate and f"It failed in {entry.flaky_rate:.0%} of the tries.",
        "llvm shows it too, so this test needs no CUDA." if on_llvm else architecture_remark(entry),
        hidden and not on_llvm and hidden.advice("python THIS_FILE"),
        changes_tvm
        and "The bug is reached only with the changes to TVM in FILES. "
        "They stay applied, so give this test a process of its own.",
    ]
    printable = ["".join(c if c.isprintable() else " " for c in str(p)) for p in paragraphs if p]
    text = "\n\n".join(
        textwrap.fill(each, _WIDTH, break_long_words=False, break_on_hyphens=False)
        for each in printable
    )
    return text.replace("\\", "\\\\").replace('"', '\\"')


def _literal(content: str | bytes) -> str:
    """An expression for the file's bytes. Text stays readable, line by line."""
    is_text = isinstance(content, str)
    text = content if isinstance(content, str) else base64.encodebytes(content).decode()
    lines = "".join(f"    {line!r}\n" for line in text.splitlines(keepends=True) or [""])
    return f"(\n{lines}).encode()" if is_text else f"base64.b64decode(\n{lines})"
