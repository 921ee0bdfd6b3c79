"""A run's folder: its settings, its append-only journal, and the cases worth keeping."""

import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from generators.case import Case
from triage import files
from triage.corpus.runs import CaseRecord, Settings, Summary, TriageRecord
from triage.corpus.store import read_stored
from triage.corpus.upgrade import upgraded
from triage.errors import BadInput, first_problem

_RECORD: TypeAdapter[CaseRecord | TriageRecord] = TypeAdapter(CaseRecord | TriageRecord)
_JSON: TypeAdapter[object] = TypeAdapter(object)


class RunFolder:
    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise BadInput(f"the run folder {path} is not a folder.")
        self.path = path
        self._settings, self._journal = path / "run.json", path / "journal.jsonl"
        self._lock = FileLock(path / ".lock", blocking=False)

    @property
    def has_run(self) -> bool:
        return self._settings.exists()

    def foreign_file(self) -> str | None:
        """Before a run has begun. One that was killed as it began has left nothing of worth."""
        own = {Path(self._lock.lock_file).name, *(path.name for path in files.leftovers(self.path))}
        return min({path.name for path in self.path.glob("*")} - own, default=None)

    def settings(self) -> Settings:
        return read_stored(Settings, self._settings)

    def summary(self) -> Summary:
        return read_stored(Summary, self.path / "summary.json")

    def records(self) -> Iterator[CaseRecord | TriageRecord]:
        if not self._journal.exists():
            return
        with self._journal.open("rb") as journal:
            # A line with no end was being written when the run was killed.
            for number, line in enumerate(journal, 1):
                try:
                    if line.endswith(b"\n"):
                        yield _RECORD.validate_python(upgraded(_JSON.validate_json(line)))
                except ValidationError as error:
                    where = f"{self._journal}, line {number}"
                    raise BadInput(f"{where} is damaged: {first_problem(error)}.") from None

    def open(self, settings: Settings) -> None:
        """Takes the folder for this process."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise BadInput(f"another run is using {self.path}.") from None
        for folder in (self.path, *(self.path / name for name in ("cases", "errors", "pending"))):
            files.sweep(folder)
        self.write("run.json", files.to_json(settings))
        with self._journal.open("a+b") as journal:
            journal.seek(0)
            journal.truncate(sum(len(line) for line in journal if line.endswith(b"\n")))

    def append(self, record: CaseRecord | TriageRecord) -> None:
        try:
            with self._journal.open("a") as journal:
                journal.write(record.model_dump_json(exclude_defaults=True) + "\n")
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(self._journal)) from None

    def keep(self, name: str, case: Case) -> None:
        self.write(f"cases/{name}.json", files.to_json(case))

    def write(self, name: str, content: str) -> None:
        (self.path / name).parent.mkdir(exist_ok=True)
        files.write_atomically(self.path / name, content)
