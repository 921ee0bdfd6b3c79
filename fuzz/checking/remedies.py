"""One file with the fixes that a user's own files need."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from fuzz.checking.checker import Checked
from fuzz.fixes import catalogue
from fuzz.fixes.bundle import bundle, module_text
from oracles.outcome import Patch, Setup
from triage.errors import BadInput
from triage.reports.repro import TEMPLATES

_MARK = "# A remedy for bugs in TVM, written by tvm-fuzz."

# Each with the name of its file.
Results = Sequence[tuple[str, Checked]]


class Remedy(NamedTuple):
    path: Path
    # The fingerprint of the user's TVM.
    proven_on: str
    fixes: tuple[str, ...] = ()

    def source(self, verdicts: Iterable[str] = ()) -> str:
        return TEMPLATES.get_template("remedy.py.jinja").render(
            mark=_MARK,
            fixes=[catalogue()[name] for name in self.fixes],
            verdicts=verdicts,
            fingerprint=module_text("fingerprint").partition("\n\n")[2],
            proven_on=self.proven_on,
            code=bundle(self.fixes).rstrip(),
        )

    def grown(
        self, results: Results, setup: Setup, check: Callable[[Setup], Results]
    ) -> tuple["Remedy", Results]:
        """With all that these need, and what they give with it. One bug may hide another."""
        needed = ((*each.mended_by, *each.helped_by) for _, each in results)
        fixes = tuple(dict.fromkeys(itertools.chain(self.fixes, *needed)))
        if fixes == self.fixes:
            return self, results
        remedy = self._replace(fixes=fixes)
        patch = Patch(name=self.path.name, source=remedy.source())
        again = check(setup.but(patches=(*setup.patches, patch), against=None))
        return remedy.grown(again, setup, check)


def require_free(path: Path) -> None:
    """Before any work is done."""
    if path.suffix != ".py":
        raise BadInput(f"--remedy {path} must end in .py, so that it can be imported.")
    if not path.parent.is_dir():
        raise BadInput(f"cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not (path.is_file() and _is_replaceable(path)):
        raise BadInput(f"{path} exists, and is not a remedy. Give --remedy another name.")


def _is_replaceable(path: Path) -> bool:
    return not (content := path.read_bytes()) or content.startswith(_MARK.encode())
