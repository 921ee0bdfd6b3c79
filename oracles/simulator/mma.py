"""`mma` and the instructions that move its fragments, in the layouts that the PTX ISA gives."""

import re
from collections.abc import Callable

import numpy as np

from oracles.simulator.access import Site, defined_address
from oracles.simulator.faults import Unmodelled
from oracles.simulator.fragments import BITS, Fragment, Matrices, multiply_add
from oracles.simulator.lanes import Lanes, Step
from oracles.simulator.operands import Operands
from oracles.simulator.ordering import WARP
from oracles.simulator.ptx import Instruction
from oracles.simulator.values import U16, U32, Value, parts, take
from oracles.simulator.warps import require_whole_warps

_MMA = re.compile(
    r"mma(\.sp(?:::ordered_metadata)?)?\.sync\.aligned\.m(\d+)n(\d+)k(\d+)\.(row|col)\.(row|col)\."
)
_MOVE = re.compile(r"(ld|st)matrix(\.(sync|aligned|m8n8|x[124]|trans|shared(::cta)?|b16))+")
_LANE = np.arange(WARP)[:, None]
# The ISA's groupID and threadID_in_group.
_GROUP, _MEMBER = _LANE >> 2, _LANE & 3
_ROW_BYTES = 16

# In `m8n8k4` of f16, each set of eight lanes makes a product of its own. This gives the row and
# column of a lane's element i, from its place among four lanes and 4 if it is in the upper half.
_QUADS: dict[str, Callable[[Value, Value, Value], tuple[Value, Value]]] = {
    "a row": lambda i, low, high: (low + high, i),
    "a col": lambda i, low, high: (i + high, low),
    "b row": lambda i, low, high: (low, i + high),
    "b col": lambda i, low, high: (i, low + high),
    "c f16": lambda i, low, high: (low + high, i),
    "c f32": lambda i, low, high: ((low & 1) + (i & 2) + high, (i & 5) + (low & 2)),
}


def _places(shape: tuple[int, ...], *coordinates: Value) -> Value:
    """From where each lane's elements are in the matrix, to which element is at each place."""
    flat = np.ravel_multi_index(np.broadcast_arrays(*coordinates), shape)
    return np.argsort(flat.ravel()).reshape(shape)


def tiled(rows: int, columns: int, run: int) -> Value:
    """Tiles of eight rows, first down and then across. A lane has `run` elements of each tile."""
    tile, within = np.divmod(np.arange(rows * columns // WARP), run)
    across, down = np.divmod(tile, rows // 8)
    return _places((rows, columns), _GROUP + 8 * down, (4 * across + _MEMBER) * run + within)


def _quads(name: str, rows: int, columns: int) -> Value:
    row, column = _QUADS[name](np.arange(rows * columns // 8), _MEMBER, _LANE // 16 * 4)
    return _places((4, rows, columns), _GROUP % 4, row, column)


def _densify(a: Matrices, metadata: Value, selector: int) -> Matrices:
    """Spreads out a sparse A of 16-bit elements, which has two of each four in a row.

    A word of metadata has two bits for each element: eight of a row, then eight of the row that is
    eight below. The selector says which lanes of each group hold the words.
    """
    count, rows, half = a.values.shape
    row, column = np.ogrid[:rows, :half]
    holder, shift = (
        row % 8 * 4 + selector * (half // 8) + column // 8,
        row // 8 * 16 + column % 8 * 2,
    )
    words, bits, origin = (
        np.broadcast_to(part, count * WARP).reshape(-1, WARP)[:, holder] for part in parts(metadata)
    )
    chosen = (words >> shift & 3)[..., None] == np.arange(4)
    values = np.where(chosen, a.values[..., None], 0).reshape(count, rows, -1, 2, 4).sum(3)
    origins = np.maximum(a.origins, origin * (bits >> shift & 3 != 0))
    return Matrices(values.reshape(count, rows, -1), origins.repeat(2, 2))


def decode_mma(at: Instruction, operands: Operands) -> tuple[Step, int]:
    match, words = _MMA.match(at.opcode), at.opcode.split(".")
    kinds = [word for word in words if word in BITS]
    if not match or len(kinds) != 4 or "kind::" in at.opcode or (match[1] and BITS[kinds[1]] != 16):
        raise Unmodelled(f"the instruction {at.opcode}")
    sparse, (m, n, k) = bool(match[1]), map(int, match.group(2, 3, 4))
    result, *sources = (Fragment(operands, *pair) for pair in zip(at.operands, kinds, strict=False))
    if (m, k, kinds[1]) == (8, 4, "f16"):
        places = [_quads(f"a {match[5]}", m, k), _quads(f"b {match[6]}", k, n)]
        places += [_quads(f"c {kind}", m, n) for kind in (kinds[3], kinds[0])]
    else:
        run = max(32 // BITS[kinds[1]], 1)
        places = [tiled(m, k >> sparse, run), tiled(n, k, run).T, *[tiled(m, n, 2)] * 2]
    metadata = operands.reader(at.operands[4], U32) if sparse else None

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        a, b, c = (source.read(lanes, each) for source, each in zip(sources, places, strict=False))
        if metadata:
            a = _densify(a, metadata(lanes), int(at.operands[5], 0))
        result.write(lanes, places[3], multiply_add(a, b, c, words), saturate="satfinite" in words)

    return step, 250


def decode_matrix_move(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """`ldmatrix` and `stmatrix`. Lanes 8j to 8j + 7 point at the rows of matrix j."""
    if not _MOVE.fullmatch(at.opcode):
        raise Unmodelled(f"the instruction {at.opcode}")
    loads = at.opcode.startswith("ld")
    registers, address = at.operands if loads else at.operands[::-1]
    fragment = Fragment(operands, registers, "f16")
    _, read_base, offset = operands.address(address)
    matrix, half = np.divmod(np.arange(2 * len(fragment.names)), 2)
    row, column = np.broadcast_arrays(_GROUP, 2 * _MEMBER + half)
    if ".trans" in at.opcode:
        row, column = column, row
    site, pointing = Site(at, "shared", U16), 8 * len(fragment.names)

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        positions = np.flatnonzero(lanes.threads % WARP < pointing)
        some = lanes.subset(positions)
        rows = defined_address(some, take(read_base(lanes), positions), at) + offset
        if (misaligned := rows % _ROW_BYTES != 0).any():
            fault = some.fault("memory", "misaligned tensor-core access", at, misaligned)
            fault.detail = f"the row's address is not a multiple of {_ROW_BYTES} bytes"
            raise fault
        addresses = rows.reshape(-1, pointing)[:, 8 * matrix + row] + 2 * column
        fragment.transfer(lanes, site, addresses, loads=loads)

    return step, 60 + 30 * len(fragment.names)


def decode_transpose(at: Instruction, operands: Operands) -> tuple[Step, int]:
    """`movmatrix`."""
    target, source = (Fragment(operands, operand, "f16") for operand in at.operands)

    def step(lanes: Lanes) -> None:
        require_whole_warps(lanes, at)
        order = np.arange(2 * len(lanes.threads)).reshape(-1, 8, 8).transpose(0, 2, 1).ravel()
        target.scatter(lanes, take(source.gather(lanes, U16, 2), order))

    return step, 30
