"""A kernel's control flow: basic blocks in the order that makes divergent lanes meet again."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from oracles.simulator.ptx import BLOCK_BARRIER, NAME, Instruction, Jump, Statement

# These have no result, though they may begin with a register.
_NO_RESULT = ("bar.", "barrier.block", "nanosleep")


@dataclass(eq=False, slots=True)
class Block:
    instructions: list[Instruction] = field(default_factory=list)
    barrier: Instruction | None = None  # waited at after the instructions
    predicate: str | None = None
    successors: list["Block"] = field(default_factory=list)  # if true, if false
    rank: int = 0
    live: set[str] = field(default_factory=set)  # registers that matter on entry
    writes: set[str] = field(default_factory=set)


def registers(at: Instruction) -> tuple[list[str], list[str]]:
    """The names that it writes, and those that it reads."""
    operands = at.operands
    has_result = bool(operands and operands[0][0] != "[" and not at.opcode.startswith(_NO_RESULT))
    written, read = operands[:has_result], operands[has_result:]
    # Its accumulators are both.
    read = operands if at.opcode.startswith("wgmma") else read
    return NAME.findall(" ".join(written)), NAME.findall(" ".join(read))


def _reach(
    starts: Iterable[Block], edges: Callable[[Block], Iterable[Block]], stop: Block
) -> set[Block]:
    seen, stack = {stop}, list(starts)
    while stack:
        if (block := stack.pop()) not in seen:
            seen.add(block)
            stack += edges(block)
    return seen


def _reverse_postorder(entry: Block, edges: Callable[[Block], Iterable[Block]]) -> list[Block]:
    order, seen, stack = [], {entry}, [(entry, iter(edges(entry)))]
    while stack:
        block, rest = stack[-1]
        if child := next((child for child in rest if child not in seen), None):
            seen.add(child)
            stack.append((child, iter(edges(child))))
        else:
            order.append(block)
            stack.pop()
    order.reverse()
    for rank, block in enumerate(order):
        block.rank = rank
    return order


class Flow:
    def __init__(self, body: list[Statement]) -> None:
        self.exit = Block()
        self.entry = self._cut(body)
        self.blocks = self._order()
        self._find_live_registers()

    def cut_down(self, kept: Container[Instruction], joins: Mapping[Block, Block]) -> None:
        """Leaves only these instructions and no barrier. Each branch goes straight to its join."""
        for block in self.blocks:
            block.instructions = [at for at in block.instructions if at in kept]
            block.barrier, block.live, block.writes = None, set(), set()
            if block in joins:
                block.predicate, block.successors = None, [joins[block]]
        self.blocks = self._order()
        self._find_live_registers()
        vars(self).pop("_postdominators", None)

    def _cut(self, body: list[Statement]) -> Block:
        labelled = {label: Block() for label in body if isinstance(label, str)}
        blocks = [Block()]
        for statement in body:
            block = blocks[-1]
            if isinstance(statement, str):
                blocks.append(labelled[statement])
                block.successors = [blocks[-1]]
            elif isinstance(statement, Jump):
                blocks.append(Block())
                block.successors = [labelled[statement.target]]
                if guard := statement.guard:
                    block.predicate = guard.lstrip("!")
                    block.successors.insert(guard[0] != "!", blocks[-1])
            elif statement.opcode == "exit":
                blocks.append(Block())
                block.successors = [self.exit]
            elif statement.opcode.startswith(BLOCK_BARRIER):
                blocks.append(Block())
                block.barrier, block.successors = statement, [blocks[-1]]
            else:
                block.instructions.append(statement)
        blocks[-1].successors = [self.exit]

        def skip_empty(block: Block) -> Block:
            for _ in blocks:  # bounded, since an empty loop has no end
                if block.instructions or block.barrier or len(block.successors) != 1:
                    break
                block = block.successors[0]
            return block

        for block in blocks:
            block.successors = [skip_empty(successor) for successor in block.successors]
        return blocks[0]

    def _order(self) -> list[Block]:
        """Ranks each block after all that lead to it, and a loop's exits after the whole loop."""
        blocks = _reverse_postorder(self.entry, lambda block: block.successors)
        before: dict[Block, list[Block]] = {block: [] for block in blocks}
        for block in blocks:
            for successor in block.successors:
                before[successor].append(block)
        exits: dict[Block, list[Block]] = {}
        for head in blocks:
            if latches := [block for block in before[head] if block.rank >= head.rank]:
                loop = _reach(latches, before.__getitem__, head)
                outside = {after for block in loop for after in block.successors} - loop
                exits[head] = sorted(outside, key=lambda block: -block.rank)
        return _reverse_postorder(self.entry, lambda b: [*exits.get(b, ()), *b.successors])

    def _find_live_registers(self) -> None:
        for block in self.blocks:
            live, writes = block.live, block.writes
            live.update([block.predicate] if block.predicate else [])
            for written, read in map(registers, reversed(block.instructions)):
                writes.update(written)
                live.difference_update(written)
                live.update(read)
        changed = True
        while changed:
            changed = False
            for block in reversed(self.blocks):
                count = len(block.live)
                for successor in block.successors:
                    block.live |= successor.live - block.writes
                changed |= len(block.live) != count

    @cached_property
    def _postdominators(self) -> list[int]:
        """For each block, the blocks on every path from it to the exit, as a bit set."""
        sets = [-1] * len(self.blocks)
        changed = True
        while changed:
            changed = False
            for block in reversed(self.blocks):
                common = -1 if block.successors else 0
                for successor in block.successors:
                    common &= sets[successor.rank]
                common |= 1 << block.rank
                changed |= common != sets[block.rank]
                sets[block.rank] = common
        return sets

    def between(self, branch: Block) -> tuple[Block, set[Block]]:
        """Where the two sides of a branch meet, and what they may run until then."""
        sets = self._postdominators
        after = sets[branch.rank] & ~(1 << branch.rank)
        join = next((block for block in self.blocks if sets[block.rank] == after), self.exit)
        return join, _reach(branch.successors, lambda block: block.successors, join) - {join}

    def rejoin(self, branch: Block) -> tuple[Block, set[str], bool]:
        """The join of a branch, the registers that differ by side there, and if a side stores."""
        join, sides = self.between(branch)
        stores = any(at.stores for block in sides for at in block.instructions)
        return join, {name for block in sides for name in block.writes & join.live}, stores
