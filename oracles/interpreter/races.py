"""Who has touched each cell of an allocation, and whether a barrier has passed since."""

import numpy as np

from oracles.interpreter.lanes import Lanes

_NOBODY, _SEVERAL = 0, -1


class AccessLog:
    """Of one launch."""

    def __init__(self, size_in_bytes: int) -> None:
        # For reads and for writes of each cell: the block, the epoch and the thread, from 1.
        self._cells = np.full((2, 3, size_in_bytes), _NOBODY, np.int32)
        self._cell_bits = 8

    def conflicts(self, at: np.ndarray, bits: int, lanes: Lanes, changes: np.ndarray | None) -> str:
        """Notes an access, and names the race that it is part of, if any.

        A write says which elements it `changes`: to write what is there races with nothing.
        """
        launch = lanes.launch
        assert launch is not None
        if bits < self._cell_bits:
            self._cells, self._cell_bits = self._cells.repeat(self._cell_bits // bits, 2), bits
        blocks = launch.block[lanes.ids]
        who = blocks, launch.epoch[blocks], launch.thread[lanes.ids]
        first, counts, *owners = np.broadcast_arrays(
            at // self._cell_bits, True if changes is None else changes, *(n[:, None] for n in who)
        )
        per_element = bits // self._cell_bits
        cells = (first[counts][:, None] + np.arange(per_element)).ravel()
        block, epoch, thread = (1 + n[counts].repeat(per_element) for n in owners)

        def is_unordered(log: np.ndarray) -> bool:
            blocks, epochs, threads = log[:, cells]
            is_other = (blocks != block) | ((epochs == epoch) & (threads != thread))
            return bool((is_other & (blocks != _NOBODY)).any())

        reads, writes = self._cells
        race = "read-write" if is_unordered(writes if changes is None else reads) else ""
        if changes is not None and is_unordered(writes):
            race = "write-write"
        own = reads if changes is None else writes
        blocks, epochs, threads = own[:, cells]
        own[:, cells] = block, epoch, thread
        # Either an earlier access or another lane of this one may share the cell.
        own[0, cells[(blocks != _NOBODY) & (blocks != block)]] = _SEVERAL
        own[0, cells[own[0, cells] != block]] = _SEVERAL
        own[2, cells[((epochs == epoch) & (threads != thread)) | (own[2, cells] != thread)]] = (
            _SEVERAL
        )
        return race
