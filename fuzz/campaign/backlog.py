"""Failures that a run had no time to reduce. They wait beside the corpus for a run like it."""

import hashlib
from pathlib import Path

from generators.case import Case
from generators.frozen import Frozen
from generators.plan import Emphasis
from oracles.outcome import Outcome, Setup
from triage import files
from triage.corpus.store import Corpus, read_stored
from triage.errors import BadInput


class Draw(Frozen):
    """All that decides a case."""

    families: tuple[str, ...]
    seed: int
    index: int
    scale: int
    emphasis: Emphasis


class Failure(Frozen):
    case: Case
    outcome: Outcome
    setup: Setup
    # Lets a later run have a case that is code, without running what a corpus holds.
    draw: Draw | None = None

    @property
    def name(self) -> str:
        identity = self.case.model_dump_json() + self.setup.model_dump_json()
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


class Backlog:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._folder = corpus, corpus.folder / ".pending"
        # A file from an earlier release has another name than its failure has now.
        self._paths: dict[str, Path] = {}

    def _path(self, failure: Failure) -> Path:
        return self._paths.get(failure.name, self._folder / f"{failure.name}.json")

    def save(self, failure: Failure) -> None:
        with self._corpus.writing():
            self._folder.mkdir(exist_ok=True)
            files.write_atomically(self._path(failure), files.to_json(failure))

    def discard(self, failure: Failure) -> None:
        self._path(failure).unlink(missing_ok=True)

    def load(self, setup: Setup, tvm: str) -> tuple[dict[Path, Failure], list[str]]:
        """Those of this setup and this label of TVM, and what is wrong with any unreadable one."""
        failures, problems = {}, []
        for path in sorted(self._folder.glob("*.json")):
            try:
                failure = read_stored(Failure, path)
            except BadInput as error:
                # Another run may have just reduced it.
                problems += [str(error)] * path.exists()
                continue
            if (failure.setup, failure.outcome.tvm) == (setup, tvm):
                failures[path] = failure
                self._paths[failure.name] = path
        return failures, problems
