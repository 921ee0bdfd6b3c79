"""Who has touched each cell of an allocation, and whether a barrier has passed since."""

import numpy as np

from oracles.interpreter.lanes import Lanes, Launch

_NOBODY, _SEVERAL = 0, -1
_READS, _WRITES = 0, 1
# Addresses held back, before they are noted after all.
_MOST_HELD = 2**22


class AccessLog:
    """Of one launch."""

    def __init__(self, launch: Launch, size_in_bytes: int, *, is_shared: bool) -> None:
        self._launch, self._is_shared = launch, is_shared
        # For reads and for writes of each cell: the block, the epoch and the thread, from 1.
        self._cells = np.zeros((2, 3, size_in_bytes // 8), np.int32)
        self._cell_bits = 64
        # Reads matter only beside a write, so they are held back until one comes. A barrier that
        # every block has passed settles all of shared memory.
        self._held: list[tuple[np.ndarray, int, np.ndarray, np.ndarray]] = []
        self._held_size, self._has_writes, self._epochs = 0, False, launch.epoch.copy()

    def conflicts(self, at: np.ndarray, bits: int, lanes: Lanes, changes: np.ndarray | None) -> str:
        """Notes an access, and names the race that it is part of, if any.

        A write says which elements it `changes`: to write what is there races with nothing.
        """
        epochs = self._launch.epoch.copy()
        if self._is_shared and (epochs > self._epochs).all():
            self._held, self._held_size, self._has_writes = [], 0, False
        self._epochs, self._held_size = epochs, self._held_size + at.size
        if changes is None and not self._has_writes and self._held_size < _MOST_HELD:
            self._held.append((at, bits, lanes.ids, epochs))
            return ""
        for read in self._held:
            self._note(*read, None)
        self._held, self._held_size = [], 0
        self._has_writes |= changes is not None
        return self._note(at, bits, lanes.ids, epochs, changes)

    def _note(
        self,
        at: np.ndarray,
        bits: int,
        ids: np.ndarray,
        by_block: np.ndarray,
        changes: np.ndarray | None,
    ) -> str:
        if bits < self._cell_bits:
            self._cells, self._cell_bits = self._cells.repeat(self._cell_bits // bits, 2), bits
        counts = np.empty(np.broadcast_shapes(at.shape, (len(ids), 1)), bool)
        counts[:] = True if changes is None else changes
        per_element = bits // self._cell_bits
        first = np.broadcast_to(at, counts.shape)[counts] >> (self._cell_bits.bit_length() - 1)
        cells = (first[:, None] + np.arange(per_element)).ravel()
        ids = ids.repeat(counts.sum(1) * per_element)
        block, thread = self._launch.block[ids], self._launch.thread[ids]
        block, epoch, thread = block + 1, by_block[block] + 1, thread + 1

        def is_unordered(kind: int) -> bool:
            if not (blocks := self._cells[kind, 0, cells]).any():
                return False
            epochs, threads = self._cells[kind, 1:].take(cells, 1)
            is_other = (blocks != block) | ((epochs == epoch) & (threads != thread))
            return bool((is_other & (blocks != _NOBODY)).any())

        race = "read-write" if is_unordered(_WRITES if changes is None else _READS) else ""
        if changes is not None and is_unordered(_WRITES):
            race = "write-write"
        own = self._cells[_READS if changes is None else _WRITES]
        blocks, epochs, threads = own.take(cells, 1)
        own[0, cells], own[1, cells], own[2, cells] = block, epoch, thread
        # Either an earlier access or another lane of this one may share the cell.
        own[0, cells[(blocks != _NOBODY) & (blocks != block)]] = _SEVERAL
        own[0, cells[own[0, cells] != block]] = _SEVERAL
        own[2, cells[((epochs == epoch) & (threads != thread)) | (own[2, cells] != thread)]] = (
            _SEVERAL
        )
        return race
