"""Parses PTX text into flat kernels: calls inlined, scopes renamed away, guards made branches."""

import itertools
import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from oracles.simulator.faults import Unmodelled

NAME = re.compile(r"(?<![\w.$])[%$A-Za-z_][\w$@]*")
CARRY = "%carry"
_SCRATCH = "%scratch"
# Opcodes of our own, for the parts of a barrier: see `_Flattener.barrier`.
BLOCK_BARRIER, POLL, TALLY = "barrier.block", "poll", "tally"
_STORES = ("st.", "stmatrix.", "atom.", "red.", "wmma.store.", "cp.")

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
# CUDA's half functions add an ulp at the few inputs where a card's approximations round wrongly.
# The simulator's do not err there, so the correction would be the error.
_CARD_CORRECTION = re.compile(r"fma\.rn\.b?f16(?:x2)? +([%\w]+),p,ulp,\1;")
_MANGLED = re.compile(r"_Z[\w$]+")
_PLACE = re.compile(r"(?:^|inlined_at)\s*(\d+)\s+(\d+)")
_BRACE = re.compile(r"[{}]")
_FUNCTION = re.compile(
    r"\.(?:entry|func)\s*(?:\(([^)]*)\))?\s*([\w$]+)\s*(?:\(([^)]*)\))?([^{;]*)([{;])"
)
_VARIABLE = re.compile(
    r"\.(global|const|shared|local|param)\s+(?:\.align\s+\d+\s+)?\.[a-z]+(\d+)\s+"
    r"(?:\.(?:ptr|global|align\s+\d+)\s*)*([\w$]+)((?:\[\d*\])*)\s*(?:=([^;]*))?"
)
_STATEMENT = re.compile(r"\s*(?:([{}])|\.loc\s([^\n]*)|([\w$]+)\s*:(?!:)|([^;]*);)")
_INSTRUCTION = re.compile(r"(?:@(!?[%\w$]+)\s+)?([\w.:]+)\s*(.*)", re.S)
_OPERAND = re.compile(r"\[[^]]*\]|\{[^}]*\}|\([^)]*\)|[^,]+")
_REGISTERS = re.compile(r"\.reg\s*\.(pred|[a-z]+(\d+)(x2)?)\s*(.*)", re.S)
_SOURCE_FILE = re.compile(r'\.file\s+(\d+)\s+"[^"]*\.cu"')


class Instruction(NamedTuple):
    opcode: str
    operands: tuple[str, ...]
    text: str
    line: int | None

    @property
    def stores(self) -> bool:
        return self.opcode.startswith(_STORES)


class Jump(NamedTuple):
    target: str
    guard: str | None = None  # a predicate register, after "!" if negated


class Variable(NamedTuple):
    space: str
    size: int | None  # None: dynamic shared memory, sized by the launch
    item: int = 1
    initialiser: str | None = None


Statement = Instruction | Jump | str  # a str is a label


@dataclass
class Kernel:
    name: str
    parameters: dict[str, int]  # sizes in bytes
    max_threads: int | None
    variables: dict[str, Variable]
    registers: dict[str, int] = field(default_factory=dict)  # bits, by name or by prefix
    body: list[Statement] = field(default_factory=list)
    # Blocks in a cluster, where the kernel itself says.
    cluster: int = 1

    def register_bits(self, name: str) -> int | None:
        """The declared width of a register, or None if `name` is not one."""
        base, at, scope = name.partition("@")
        family = base.rstrip("0123456789") + "<" + at + scope
        return self.registers.get(name) or self.registers.get(family)


class _Function(NamedTuple):
    results: str
    parameters: str
    directives: str
    body: str


def _variables(text: str) -> dict[str, Variable]:
    found = {}
    for space, bits, name, extents, initialiser in _VARIABLE.findall(text):
        item = int(bits) // 8
        size = item * math.prod(map(int, re.findall(r"\d+", extents)))
        found[name] = Variable(space, None if "[]" in extents else size, item, initialiser or None)
    return found


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    raise Unmodelled("PTX with unbalanced braces")


class Source:
    """A PTX module, split into functions that are parsed when asked for."""

    def __init__(self, text: str) -> None:
        self.files = set(_SOURCE_FILE.findall(text))
        text = _CARD_CORRECTION.sub("", _COMMENT.sub("", text))
        self.functions: dict[str, _Function] = {}
        declarations: list[str] = []
        at = 0
        while header := _FUNCTION.search(text, at):
            declarations += text[at : header.start()].split(";")
            results, name, parameters, directives, opener = header.groups("")
            at = header.end()
            if opener == "{":
                at = _closing_brace(text, at)
                body = text[header.end() : at]
                self.functions[name] = _Function(results, parameters, directives, body)
        # The C++ headers leave hundreds of constants that nothing uses.
        used = {name for f in self.functions.values() for name in _MANGLED.findall(f.body)}
        wanted = (d for d in declarations if "_Z" not in d or any(name in d for name in used))
        self.variables = _variables(";".join(wanted))

    def kernel(self, name: str) -> Kernel:
        function = self.functions[name]
        bound = re.search(r"\.(?:max|req)ntid([\d,\s]+)", function.directives)
        kernel = Kernel(
            name,
            {key: value.size or 0 for key, value in _variables(function.parameters).items()},
            math.prod(map(int, bound[1].split(","))) if bound else None,
            dict(self.variables),
            {CARRY: 1, _SCRATCH: 1},
        )
        if declared := re.search(r"\.reqnctapercluster([\d,\s]+)", function.directives):
            kernel.cluster, *others = map(int, declared[1].split(","))
            if max(others, default=1) > 1:
                raise Unmodelled("a cluster of several axes")
        _Flattener(self, kernel).function(name, {}, ())
        return kernel


def _split_frame(body: str) -> str:
    """Gives each local array its own variable: NVRTC packs them all into one frame.

    The frame is left whole unless every use of it visibly takes the address of an array.
    """
    frame = re.search(r"\.local[^;]*(__local_depot\d+)\[(\d+)\];", body)
    if not frame:
        return body
    take = re.compile(r"add\.u64\s+(%\w+), %SP(L?), (\d+);")
    starts = sorted({int(start) for _, local, start in take.findall(body) if local})
    rest = re.sub(r"(\.reg|mov\.u64|cvta\.local\.u64)[^;,]*%SPL?\b[^;]*;", "", take.sub("", body))
    if (
        "%SP" in rest
        or 0 not in starts
        or any(int(s) not in starts for *_, s in take.findall(body))
    ):
        return body
    spans = itertools.pairwise([*starts, int(frame[2])])
    arrays = "".join(f".local .b8 {frame[1]}_{start}[{end - start}];" for start, end in spans)
    return arrays + take.sub(rf"mov.u64 \1, {frame[1]}_\3;", body)


class _Flattener:
    def __init__(self, source: Source, kernel: Kernel) -> None:
        self.source = source
        self.kernel = kernel
        self.serial = itertools.count()
        self.line: int | None = None

    def function(self, name: str, names: dict[str, str], callers: tuple[str, ...]) -> None:
        """Appends a function's body. `names` maps its parameters to the caller's variables."""
        body = self.kernel.body
        scopes = [(f"@{next(self.serial)}" if callers else "", names)]
        end = f"end@{next(self.serial)}"
        jumps: list[tuple[int, list[str]]] = []
        labels: set[str] = set()
        tables: dict[str, list[str]] = {}
        label = ""

        def jump(target: str, guard: str | None) -> None:
            # The label may come later, in any of the scopes that are open now.
            jumps.append((len(body), [target + suffix for suffix, _ in reversed(scopes)]))
            body.append(Jump(target, guard))

        def rename(match: re.Match[str]) -> str:
            word = match[0]
            for suffix, declared in reversed(scopes):
                if word in declared:
                    return declared[word]
                if word.rstrip("0123456789") + "<" in declared:
                    return word + suffix
            return word

        for brace, location, new_label, text in _STATEMENT.findall(
            _split_frame(self.source.functions[name].body)
        ):
            if brace == "{":
                scopes.append((f"@{next(self.serial)}", {}))
            elif brace:
                scopes.pop()
            elif location:
                places = _PLACE.findall(location)
                lines = [int(line) for file, line in places if file in self.source.files]
                self.line = (lines and lines[0]) or self.line
            elif new_label:
                label = new_label
                labels.add(label + scopes[-1][0])
                body.append(label + scopes[-1][0])
            elif text.startswith(".branchtargets"):
                tables[label] = NAME.findall(text)
            elif text.startswith("."):
                self.declare(text, *scopes[-1])
            elif text:
                parts = _INSTRUCTION.match(text)
                if not parts:
                    raise Unmodelled(f"the PTX statement `{text}`")
                guard, opcode, rest = parts.groups()
                if callers or len(scopes) > 1:
                    guard, rest = guard and NAME.sub(rename, guard), NAME.sub(rename, rest)
                operands = tuple(_OPERAND.findall("".join(rest.split())))
                family = opcode.partition(".")[0]
                if family == "bra":
                    jump(operands[0], guard)
                    continue
                if family == "ret":
                    body.append(Jump(end, guard))
                    continue
                skip = f"skip@{next(self.serial)}"
                if guard:
                    body.append(Jump(skip, guard[1:] if guard[0] == "!" else "!" + guard))
                text = " ".join(text.split())
                callee = next((o for o in operands if o[0] != "("), "") if family == "call" else ""
                # Any other call stays an instruction, which is refused if a thread reaches it.
                if callee in self.source.functions and callee not in (*callers, name):
                    self.call(callee, operands, (*callers, name))
                elif family in ("bar", "barrier"):
                    self.barrier(Instruction(opcode, operands, text, self.line))
                elif family == "brx":
                    for index, target in enumerate(tables[operands[1]]):
                        test = (_SCRATCH, operands[0], str(index))
                        body.append(Instruction("setp.eq.s32", test, text, self.line))
                        jump(target, _SCRATCH)
                else:
                    if ".cc" in opcode:
                        operands = (f"{operands[0]}|{CARRY}", *operands[1:])
                    if family in ("addc", "subc", "madc"):
                        operands = (*operands, CARRY)
                    body.append(Instruction(opcode, operands, text, self.line))
                if guard:
                    body.append(skip)
        body.append(end)
        for at, candidates in jumps:
            unresolved = body[at]
            assert isinstance(unresolved, Jump)
            body[at] = unresolved._replace(target=next(c for c in candidates if c in labels))

    def barrier(self, at: Instruction) -> None:
        """Appends a barrier as simpler parts. One for the whole block is the scheduler's to run."""
        body = self.kernel.body
        family, verb, *rest = at.opcode.replace(".cta", "").split(".")
        aligned = ".aligned" * (family == "bar" or "aligned" in rest)
        whole = at._replace(opcode=BLOCK_BARRIER + aligned, operands=())
        if (verb, len(at.operands)) == ("sync", 1):
            body.append(whole)
        elif (verb, len(at.operands)) == ("red", 3):
            body += [whole, at._replace(opcode=f"{TALLY}.{rest[0]}")]
        elif verb == "sync":
            loop, poll = f"wait@{next(self.serial)}", at._replace(opcode=POLL, operands=(_SCRATCH,))
            body += [at._replace(opcode="bar.sync"), loop, poll, Jump(loop, "!" + _SCRATCH)]
        elif at.opcode.startswith("barrier.cluster.wait"):
            loop = f"wait@{next(self.serial)}"
            body += [loop, at._replace(operands=(_SCRATCH,)), Jump(loop, "!" + _SCRATCH)]
        else:
            body.append(at._replace(opcode="bar.arrive") if verb == "arrive" else at)

    def declare(self, text: str, suffix: str, names: dict[str, str]) -> None:
        if registers := _REGISTERS.match(text):
            _, bits, pair, listed = registers.groups()
            for name in re.findall(r"[%\w$]+<?", listed):
                if not name.isdigit():
                    names[name] = name + suffix
                    self.kernel.registers[name + suffix] = int(bits or 1) * (2 if pair else 1)
        elif variables := _variables(text):
            for name, variable in variables.items():
                # Every call of a function shares its shared memory.
                names[name] = name if variable.space == "shared" else name + suffix
                space = "local" if variable.space == "param" else variable.space
                self.kernel.variables[names[name]] = variable._replace(space=space)
        elif not text.startswith(".pragma"):
            raise Unmodelled(f"the PTX directive `{text}`")

    def call(self, name: str, operands: tuple[str, ...], callers: tuple[str, ...]) -> None:
        callee = self.source.functions[name]
        actual = [word for group in operands if group[0] == "(" for word in NAME.findall(group)]
        formal = [*_variables(callee.results), *_variables(callee.parameters)]
        self.function(name, dict(zip(formal, actual, strict=True)), callers)
