"""Bugs to plant in TVM, each as the text of a `--patch` file and the family that should find it."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.family_bugs import FAMILY_BUGS
from oracles.outcome import Patch


class Bug(NamedTuple):
    family: str
    source: str


def in_cuda(pattern, replacement, count=0):
    """Edits the kernels that TVM generates, not the helpers above them."""
    return f"""
import re, tvm_ffi

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    helpers, marker, kernels = str(code).partition('extern "C" __global__')
    return helpers + marker + re.sub({pattern!r}, {replacement}, kernels, count={count})
"""


def in_legalisation(operators, wrong_call):
    """`wrong_call` makes another call from `call`, which is then legalised as TVM would."""
    return f"""
import tvm
from tvm import relax

def wrong(right):
    return lambda bb, call: right(bb, bb.normalize({wrong_call}))

for name in {operators!r}:
    op = tvm.ir.Op.get("relax." + name)
    right = op.get_attr("FLegalize")
    op.reset_attr("FLegalize")
    tvm.ir.register_op_attr("relax." + name, "FLegalize", wrong(right))
"""


def in_rule(rule, statement):
    """Runs `statement` whenever the rule has scheduled a function."""
    return f"""
import ctypes
from tvm.s_tir import dlight

right = dlight.gpu.{rule}.apply

def apply(self, func, target, tunable):
    schedule = right(self, func, target, tunable)
    if schedule is not None:
        {statement}
    return schedule

dlight.gpu.{rule}.apply = apply
"""


def from_file(name):
    return (Path(__file__).parent / "planted" / f"{name}.py").read_text()


ONE_LESS = "lambda m: f'{m[1]}{int(m[2]) - 1}{m[3]}'"
ELEMENT = r"\w+\[[^\]]+\]"
FLOAT_SUM = rf"({ELEMENT}) = (\(\1 \+ .*\));"
# Indices are int64 where NarrowDataType has not run, and a bug must not hang on that.
WIDE = r"(?:\(int64_t\))?"
SWAPPED = "relax.Call(call.op, list(call.args)[::-1], call.attrs)"

BUGS = {
    "dropped-barrier": Bug("matvec", in_cuda(r"__syncthreads\(\);", "''", count=1)),
    "divergent-barrier": Bug(
        "matvec", in_cuda(r"__syncthreads\(\);", r"r'if (threadIdx.x != 1) \g<0>'", count=1)
    ),
    "guard-off-by-one": Bug(
        "graph", in_cuda(rf"(if \(.*threadIdx\.x.*) < ({WIDE}\d+\) \{{)", r"r'\1 <= \2'")
    ),
    "wrong-tail": Bug(
        "graph", in_cuda(rf"(if \(.*threadIdx\.x.* < {WIDE})([1-9]\d+)(\) \{{)", ONE_LESS)
    ),
    "short-loop": Bug(
        "graph", in_cuda(rf"(for \(\w+ \w+ = {WIDE}0; \w+ < {WIDE})([3-9])(;)", ONE_LESS)
    ),
    "wrong-shuffle-offset": Bug(
        "matvec", in_cuda(r"(__shfl_down_sync\(.*), 1, 32\)", r"r'\1, 2, 32)'")
    ),
    "wrong-shuffle-mask": Bug("matvec", in_cuda(r"__activemask\(\)", "'0xffffu'")),
    "missing-init": Bug("matvec", in_cuda(rf"\n *{ELEMENT} = 0x0p\+0f[^;]*;", "''")),
    "half-accumulator": Bug(
        "matvec",
        in_cuda(
            FLOAT_SUM,
            r"r'{ auto s = \2; if (sizeof(s) == 4 && (float)(decltype(s))0.5f != 0)"
            r" *(unsigned*)&s &= 0xffffe000; \1 = s; }'",
        ),
    ),
    "exp-off-by-a-thousandth": Bug(
        "graph", in_cuda(r"\b(?:__)?expf\(", "'[](float x) { return 1.001f * expf(x); }('")
    ),
    "max-for-min": Bug("graph", in_cuda(r"\bmin\(", "'max('")),
    "block-index-ignored": Bug("schedule", in_cuda(r"\(int(64_t)?\)blockIdx\.x", "'0'")),
    "shared-buffer-one-short": Bug(
        "matvec", in_cuda(r"(__shared__ .*\[)([2-9]|\d\d+)(\];)", ONE_LESS)
    ),
    "launch-bounds-too-low": Bug(
        "schedule", in_cuda(r"(__launch_bounds__\()(\d\d+)(\))", ONE_LESS)
    ),
    "misspelt-intrinsic": Bug("matvec", in_cuda(r"__shfl_sync", "'__shuffle_sync'")),
    "swapped-subtraction": Bug("matvec", in_legalisation(["subtract"], SWAPPED)),
    "swapped-comparisons": Bug(
        "graph", in_legalisation(["less", "less_equal", "greater", "greater_equal"], SWAPPED)
    ),
    "bare-assert-in-matmul": Bug("matvec", in_rule("Matmul", "assert len(func.params) < 3")),
    "bare-assert-in-reduction": Bug("matvec", in_rule("Reduction", "assert len(func.params) > 9")),
    "segfault-in-gemv": Bug("matvec", in_rule("GEMV", "ctypes.string_at(0)")),
    "gemv-needs-shared-limit": Bug("matvec", from_file("gemv_needs_shared_limit")),
    "verify-memory-needs-target": Bug("target-attrs", from_file("verify_memory_needs_target")),
    "dlight-ignores-own-target": Bug("target-attrs", from_file("dlight_ignores_own_target")),
    **{name: Bug(*each) for name, each in FAMILY_BUGS.items()},
}


def patch(name):
    return Patch(name=f"{name}.py", source=BUGS[name].source)
