"""Failures that a run had no time to reduce. They wait beside the corpus for the next run."""

import hashlib
from pathlib import Path

from generators.case import Case
from generators.frozen import Frozen
from oracles.outcome import Outcome, Setup
from triage import files
from triage.errors import BadInput


class Failure(Frozen):
    case: Case
    outcome: Outcome
    setup: Setup

    @property
    def name(self) -> str:
        identity = self.case.model_dump_json() + self.setup.model_dump_json()
        return hashlib.sha256(identity.encode()).hexdigest()[:16]


class Backlog:
    def __init__(self, corpus: Path) -> None:
        self._folder = corpus / ".pending"
        # A file from an earlier release has another name than its failure has now.
        self._paths: dict[str, Path] = {}

    def _path(self, failure: Failure) -> Path:
        return self._paths.get(failure.name, self._folder / f"{failure.name}.json")

    def save(self, failure: Failure) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        files.write_atomically(self._path(failure), files.to_json(failure))

    def discard(self, failure: Failure) -> None:
        self._path(failure).unlink(missing_ok=True)

    def load(self, like: Setup) -> tuple[dict[Path, Failure], list[str]]:
        """Those for this TVM and device, and what is wrong with any that cannot be read."""
        failures, problems = {}, []
        for path in sorted(self._folder.glob("*.json")):
            try:
                failure = files.read_model(Failure, path)
            except BadInput as error:
                # Another run may have just reduced it.
                problems += [str(error)] * path.exists()
                continue
            if (failure.setup.tvm, failure.setup.device) == (like.tvm, like.device):
                failures[path] = failure
                self._paths[failure.name] = path
        return failures, problems
