"""A kernel cut down to what decides where it writes global memory.

A block that is left out of a sample runs this in place of the kernel. So exactly the bytes that it
would have written become unknown, and a byte that no block writes is still uninitialised.
"""

from oracles.simulator.flow import Block, Flow, registers
from oracles.simulator.ptx import NAME, POLL, TALLY, Instruction, Kernel
from oracles.simulator.scheduler import Program

# What these give depends on other threads, or on memory that the kernel itself may write.
_NOT_PURE = (
    *("ld", "atom", "shfl", "vote", "activemask", "redux", "match", "elect", TALLY, POLL),
    *("mbarrier", "wmma", "mma", "wgmma", "movmatrix"),
)
_READS_AN_INPUT = ("ld.global.nc", "ld.const")


def outline_of(kernel: Kernel) -> Program | None:
    """None if it takes more than arithmetic on the kernel's inputs to say where it writes."""
    flow = Flow(kernel.body)
    everything = [at for block in flow.blocks for at in block.instructions]
    if any(".bulk" in at.opcode for at in everything):
        return None
    makers: dict[str, list[Instruction]] = {}
    for at in everything:
        for name in registers(at)[0]:
            makers.setdefault(name, []).append(at)
    stores = {at for at in everything if _writes_global_memory(at)}
    kept, needed = set(stores), set[str]()
    wanted = [name for at in stores for name in _address(at)]
    idle = {block: flow.between(block) for block in flow.blocks if block.predicate}
    while wanted:
        while wanted:
            if (name := wanted.pop()) not in needed:
                needed.add(name)
                if not all(_is_arithmetic(at, kernel) for at in makers.get(name, ())):
                    return None
                kept.update(makers.get(name, ()))
                wanted += [read for at in makers.get(name, ()) for read in registers(at)[1]]
        busy: set[Block] = {b for b in flow.blocks if not kept.isdisjoint(b.instructions)}
        for branch in [branch for branch, (_, sides) in idle.items() if sides & busy]:
            del idle[branch]
            wanted.append(str(branch.predicate))
    flow.cut_down(kept, {branch: join for branch, (join, _) in idle.items()})
    return Program(kernel, flow)


def _writes_global_memory(at: Instruction) -> bool:
    """An address with no space may be of any."""
    return at.stores and not any(space in at.opcode for space in (".shared", ".local", ".param"))


def _address(at: Instruction) -> list[str]:
    stride = at.operands[2:] if at.opcode.startswith("wmma") else ()
    return NAME.findall(" ".join([*(each for each in at.operands if each[0] == "["), *stride]))


def _is_arithmetic(at: Instruction, kernel: Kernel) -> bool:
    is_argument = at.opcode.startswith("ld.param") and _address(at)[0] in kernel.parameters
    return (
        is_argument or at.opcode.startswith(_READS_AN_INPUT) or not at.opcode.startswith(_NOT_PURE)
    )
