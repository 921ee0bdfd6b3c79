"""One module for each cause that we know in TVM: a fix that repairs it, or a witness that sees it.

This lists them from their text, so it needs no TVM.
"""

import ast
import contextlib
import functools
import importlib
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from generators import syntax


class Source(NamedTuple):
    name: str
    # The part of TVM, which is its folder.
    part: str
    # The end of its entry's id.
    entry: str
    # Where TVM goes wrong, and how.
    file: str
    function: str
    fault: str
    is_witness: bool
    path: Path
    text: str

    @property
    def module(self) -> str:
        return f"{__name__}.{self.part}.{self.name}"

    @property
    def repair(self) -> str:
        """Its code, without what comes before: its docstring, its imports and its labels."""
        fault = next(
            n for n in syntax.parse(self.text).body if ast.unparse(n).startswith("FAULT =")
        )
        return "\n".join(self.text.splitlines()[fault.end_lineno :]).strip()


@functools.cache
def catalogue() -> dict[str, Source]:
    paths = sorted(Path(__file__).parent.glob("*/[!_]*.py"), key=lambda path: path.stem)
    return {path.stem: _read(path) for path in paths}


def apply_fixes(without: Container[str] = ()) -> list[str]:
    """Applies to this process's TVM every fix that fits it, and returns their names."""
    applied = importlib.import_module(f"{__name__}.kit").applied
    for name, source in catalogue().items():
        if not (source.is_witness or name in without or name in applied):
            # Under another name, so that it is on even in a sandbox that has its own off.
            with contextlib.suppress(AttributeError, ImportError):
                exec(compile(source.text, source.path, "exec"), {"__name__": f"applied_{name}"})
                applied.add(name)
    return sorted(applied)


def _read(path: Path) -> Source:
    text = path.read_text()
    # Each process reads them all, so only the labels are parsed.
    tree = syntax.parse(text[: text.index("\n\n", text.index("\nFAULT ="))])
    given = {
        ast.unparse(node.targets[0]): node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
    }
    file, function = ast.literal_eval(given["FAULT"])
    is_witness = "\ndef holds(" in text
    entry, fault = ast.literal_eval(given["ENTRY"]), ast.get_docstring(tree) or ""
    return Source(path.stem, path.parent.name, entry, file, function, fault, is_witness, path, text)
