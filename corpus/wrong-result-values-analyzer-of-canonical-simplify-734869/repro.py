# wrong-result in Analyzer: wrong values, on T.Select(T.min(i, i >> 2) <= i * 5 + T.truncmod(i, 32), T.int32(1), T.int32(0)), for -9 <= i < 7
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
SEEN_ON = 'sm_90'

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

    STOPS = {'i': (-9, 7)}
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
        RShift=np.right_shift, LShift=np.left_shift,
    )
    # Before TVM 0.27, the operations on bits are calls too.
    CALLS = dict(
        if_then_else=np.where, bitwise_and=np.bitwise_and, shift_right=np.right_shift,
        shift_left=np.left_shift,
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
            T.Select(T.min(i, i >> 2) <= i * 5 + T.truncmod(i, 32), T.int32(1), T.int32(0)),
        ]
        with analyzer.constraint_scope(assumed), np.errstate(all="ignore"):
            answers = [ask(analyzer, each) for each in expressions for ask in [canonical_simplify]]
        return [np.where(value(assumed), each, 0) for each in answers]
    def check(outputs, expected):
        assert len(outputs) == len(expected), f"mismatch: {len(outputs)} outputs, not {len(expected)}"
        for actual, (wanted, below, above) in zip(outputs, expected):
            assert actual.shape == wanted.shape, f"mismatch: shape {actual.shape}, not {wanted.shape}"
            assert actual.dtype == wanted.dtype, f"mismatch: dtype {actual.dtype}, not {wanted.dtype}"
            right = (actual == wanted) | np.isinf(below)
            if "float" in actual.dtype.name:
                got, exact = actual.astype("float64"), wanted.astype("float64")
                with np.errstate(invalid="ignore"):
                    right = right | ((exact - below <= got) & (got <= exact + above))
                right = right | (np.isnan(got) & np.isnan(exact))
            assert right.all(), f"mismatch: got {actual[~right][:5]}, not {wanted[~right][:5]}"


    inputs = [
    ]
    outputs = run(inputs, [])
    # Each output, and how far each element may lie below it and above it.
    check(outputs, [
        (np.array([0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1], 'int64'), 0, 0),
    ])
except Exception:
    report = traceback.format_exc()
    print(report, file=sys.stderr)
    if re.search('AssertionError: mismatch', report):
        leave(THIS_BUG)
    give_up("It fails in another way.")
print("pass")
leave(PASS)
