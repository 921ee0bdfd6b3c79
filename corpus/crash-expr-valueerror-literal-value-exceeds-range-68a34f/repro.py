# crash in expr.cc: ValueError: literal value N exceeds range of DTYPE, on (T.min(i, 1) - i) // 1073741824 % 4, for 1 <= i < 17
#
# Seen with TVM 0.27.0.post1 on the tvm-fuzz PTX simulator.
# Exit status, as `git bisect run` wants it: 0 a pass, 1 this bug, 125 cannot tell.
# It builds for the card that it finds, or for `--arch sm_XX`.
import argparse
import os
import pathlib
import re
import signal
import sys
import traceback

PASS, THIS_BUG, CANNOT_TELL = 0, 1, 125
HERE = pathlib.Path(__file__).parent
SEEN_ON = 'sm_75'

parser = argparse.ArgumentParser()
parser.add_argument("--arch", metavar="sm_XX", help="default: the card's, or else " + SEEN_ON)
ASKED = parser.parse_args().arch
if ASKED and not re.fullmatch(r"sm_\d{2,3}[a-z]?", ASKED):
    parser.error(f"{ASKED} is not an architecture such as sm_80")


def leave(status):
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def give_up(why):
    print(why)
    leave(CANNOT_TELL)


# A signal would end the whole bisection, so the work is done in a child.
if child := os.fork():
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    leave(status if status >= 0 else CANNOT_TELL)
signal.alarm(300)

try:
    import numpy as np
    import tvm
    from tvm import relax, s_tir, tirx
    from tvm.s_tir import dlight as dl
    from tvm.script import ir as I, relax as R, tirx as T

    CARD = "sm_" + tvm.cuda().compute_version.replace(".", "") if tvm.cuda().exist else None
    ARCH = ASKED or CARD or SEEN_ON
    print(f"Building for {ARCH}.", flush=True)

    target = tvm.target.Target({'kind': 'cuda', 'arch': ARCH})
    sym = getattr(tvm, "sym", None) or tvm.arith  # Its name before TVM 0.27.

    STOPS = {'i': (1, 17)}
    i, = variables = [tirx.Var(name, 'int32') for name in STOPS]
    ranges = {
        v: tvm.ir.Range(*(tirx.const(n, 'int32') for n in STOPS[v.name])) for v in variables
    }
    grids = np.meshgrid(*(np.arange(*each) for each in STOPS.values()), indexing="ij")
    points = {"pos_inf": 2**63 - 1, "neg_inf": -(2**63), **dict(zip(STOPS, grids))}
    OPERATIONS = dict(
        Add=np.add, Sub=np.subtract, Mul=np.multiply, FloorDiv=np.floor_divide, FloorMod=np.mod,
        Div=lambda a, b: (a - np.fmod(a, b)) // b, Mod=np.fmod, Min=np.minimum, Max=np.maximum,
        EQ=np.equal, NE=np.not_equal, LT=np.less, LE=np.less_equal, GT=np.greater,
        GE=np.greater_equal, And=np.logical_and, Or=np.logical_or, BitwiseAnd=np.bitwise_and,
        BitwiseOr=np.bitwise_or, BitwiseXor=np.bitwise_xor, RShift=np.right_shift,
        LShift=np.left_shift,
    )
    # Before TVM 0.27, the operations on bits are calls too.
    CALLS = dict(
        if_then_else=np.where, bitwise_and=np.bitwise_and, shift_right=np.right_shift,
        shift_left=np.left_shift, bitwise_or=np.bitwise_or, bitwise_xor=np.bitwise_xor,
        bitwise_not=np.invert,
    )


    def value(node):
        """At every point, in int64."""
        kind = type(node).__name__
        if kind in OPERATIONS:
            return OPERATIONS[kind](value(node.a), value(node.b))
        if kind == "Select":
            return np.where(*map(value, (node.condition, node.true_value, node.false_value)))
        if kind == "Call":
            return CALLS[node.op.name.rpartition(".")[2]](*map(value, node.args))
        if kind == "Not":
            return np.logical_not(value(node.a))
        if kind == "BitwiseNot":
            return np.invert(value(node.a))
        if kind == "Cast":
            return value(node.value)
        return 0 * grids[0] + (points[node.name] if kind == "Var" else int(node.value))


    def canonical_simplify(analyzer, expression):
        return value(analyzer.canonical_simplify(expression))


    def run(arrays, results):
        analyzer, assumed = sym.Analyzer(), T.And(T.bool(True), T.bool(True))
        for variable, extent in ranges.items():
            analyzer.bind(variable, extent)
        expressions = [
            (T.min(i, 1) - i) // 1073741824 % 4,
        ]
        with analyzer.constraint_scope(assumed), np.errstate(all="ignore"):
            answers = [ask(analyzer, each) for each in expressions for ask in [canonical_simplify]]
        return [np.where(value(assumed), each, 0) for each in answers]
    inputs = [
    ]
    outputs = run(inputs, [])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('(?i)exceeds range of', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
