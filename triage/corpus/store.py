"""The store of findings: the user's folder over the one that ships with tvm-fuzz."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from triage import files
from triage.corpus import folders
from triage.corpus.entry import Entry
from triage.corpus.folders import ENTRY_FILE
from triage.errors import BadInput, BrokenEnvironment

Attachments = Mapping[str, str | bytes]


def read_stored(model: type[files.M], path: Path) -> files.M:
    return files.validate(model, folders.read_data(path), path)


def read_entry(folder: Path) -> Entry:
    return read_stored(Entry, folder / ENTRY_FILE)


def _is_one_bug(first: Entry, second: Entry) -> bool:
    is_alike = first.cause and second.cause and first.cause.identity == second.cause.identity
    return bool(is_alike) and first.found_with == second.found_with


class Corpus:
    def __init__(self, folder: Path, *, with_shipped: bool = True) -> None:
        self.folder = folder
        self.entries: dict[str, Entry] = {}
        self.folders: dict[str, Path] = {}
        # Why each entry that cannot be read cannot, by its folder's name.
        self.damaged: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self._scanned: set[Path] = set()
        # Reductions that ran side by side have not seen each other's entries.
        self._added: list[Entry] = []
        for root in folders.roots(folder, with_shipped=with_shipped):
            self._scan(root)

    @property
    def signatures(self) -> frozenset[str]:
        return frozenset(self._ids)

    def matching(self, signature: str) -> Entry | None:
        entry = self.entries.get(self._ids.get(signature, ""))
        return entry and self.survivor(entry)

    def survivor(self, entry: Entry) -> Entry:
        """The entry that it has been merged into, or else itself."""
        # Bounded, since edits by hand can make a circle.
        for _ in self.entries:
            if entry.merged_into not in self.entries:
                break
            entry = self.entries[entry.merged_into]
        return entry

    def get(self, wanted: str) -> Entry:
        """By its id or its folder, or by any part of the id that fits only one."""
        name = Path(wanted.strip()).name.lower()
        ids = [*self.entries, *self.damaged]
        matches = {each for each in ids if name and name in each.lower()}
        # One id can be a part of another, which has a "-2" after it.
        matches = {name} & matches or {each for each in matches if each.endswith(name)} or matches
        if not matches:
            raise BadInput(f'no entry has the id "{wanted}". `tvm-fuzz list` shows them.')
        if len(matches) > 1:
            raise BadInput(f'"{wanted}" fits {len(matches)} entries, such as {min(matches)}.')
        if (found := matches.pop()) in self.damaged:
            raise BadInput(self.damaged[found])
        return self.entries[found]

    def require_writable(self) -> None:
        """For a command that is about to write."""
        existing = next(
            path for path in (self.folder, *self.folder.absolute().parents) if path.exists()
        )
        if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
            raise BrokenEnvironment(
                f"cannot write the corpus {self.folder}. Give another --corpus."
            )
        self._sweep()

    def add(self, entry: Entry, attachments: Attachments) -> tuple[Entry, bool]:
        """The entry that now has its bug, and whether it is this one."""
        with self.writing():
            self._scan(self.folder)
            if existing := self.matching(entry.signatures[0]):
                return existing, False
            if kin := next((each for each in self._added if _is_one_bug(each, entry)), None):
                return kin, False
            # A damaged entry keeps its folder: someone may want to mend it.
            while (self.folder / entry.id).exists() or entry.id in self.entries:
                entry = entry.but(id=f"{entry.id}-2")
            self._create(entry, attachments)
            self._added.append(entry)
            return entry, True

    def update(
        self,
        entry_id: str,
        change: Callable[[Entry], Entry],
        attachments: Attachments | None = None,
    ) -> Entry:
        """Changes the entry as it is on disk now. A shipped one gets an overriding copy."""
        with self.writing():
            return self._change(entry_id, change, attachments)

    def merge(self, entry_ids: Sequence[str], into_id: str) -> Entry:
        """Returns the survivor. Each write only adds, and merging again finishes a broken merge."""
        for entry_id in entry_ids:
            self._ends_of_merge(entry_id, into_id)
        with self.writing():
            # Another process may have merged them the other way.
            self._scanned.clear()
            self._scan(self.folder)
            for entry_id in entry_ids:
                self._merge(entry_id, into_id)
            return self.survivor(self.entries[into_id])

    def _merge(self, entry_id: str, into_id: str) -> None:
        entry, into = self._ends_of_merge(entry_id, into_id)
        if self.survivor(entry).id != into.id:
            into = self._change(into.id, lambda stored: stored.absorbing(entry))
            self._change(entry.id, lambda stored: stored.absorbed_by(into))

    def _ends_of_merge(self, entry_id: str, into_id: str) -> tuple[Entry, Entry]:
        entry, into = self.entries[entry_id], self.survivor(self.entries[into_id])
        if entry_id == into_id:
            raise BadInput(f"cannot merge {entry_id} into itself.")
        if entry_id == into.id:
            raise BadInput(f"{into_id} is merged into {entry_id}, so that would make a circle.")
        if (earlier := self.survivor(entry).id) not in (entry_id, into.id):
            raise BadInput(f"{entry_id} is merged into {earlier} already. Merge that one instead.")
        return entry, into

    def _change(
        self,
        entry_id: str,
        change: Callable[[Entry], Entry],
        attachments: Attachments | None = None,
    ) -> Entry:
        own = self.folder / entry_id
        source = own if own.exists() else self.folders[entry_id]
        stored = read_entry(source)
        entry = change(stored)
        # An entry that is made afresh, as by `reduce`, stays merged.
        entry = entry.but(merged_into=entry.merged_into or stored.merged_into)
        if source != own:
            kept = {path.name: path.read_bytes() for path in source.iterdir() if path.is_file()}
            self._create(entry, {**kept, **(attachments or {})})
            return entry
        for name, content in {**(attachments or {}), ENTRY_FILE: files.to_json(entry)}.items():
            files.write_atomically(own / name, content)
        self._index(entry, own)
        return entry

    def _sweep(self) -> None:
        """Deletes what killed processes have left half written."""
        places = [self.folder, *(path for path in self.folder.glob("*") if path.is_dir())]
        if littered := [place for place in places if files.leftovers(place)]:
            with self.writing():
                for place in littered:
                    files.sweep(place)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock"):
                yield
        except OSError as error:
            raise BrokenEnvironment(
                f"cannot write the corpus {self.folder}: {error.strerror}. No entry was harmed."
            ) from None

    def _create(self, entry: Entry, attachments: Attachments) -> None:
        folder = self.folder / entry.id
        scratch = files.scratch_beside(folder)
        try:
            scratch.mkdir()
            for name, content in {**attachments, ENTRY_FILE: files.to_json(entry)}.items():
                files.write_atomically(scratch / name, content)
            scratch.rename(folder)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self._index(entry, folder)

    def _scan(self, root: Path) -> None:
        for folder in folders.entry_folders(root):
            if folder in self._scanned:
                continue
            self._scanned.add(folder)
            try:
                entry = read_entry(folder)
                if entry.id != folder.name:
                    raise BadInput(f'{folder} holds the entry "{entry.id}": give it that name.')
                self._index(entry, folder)
            except BadInput as error:
                self.damaged[folder.name] = str(error)

    def _index(self, entry: Entry, folder: Path) -> None:
        self._scanned.add(folder)
        self.entries[entry.id], self.folders[entry.id] = entry, folder
        self._ids.update(dict.fromkeys(entry.signatures, entry.id))
