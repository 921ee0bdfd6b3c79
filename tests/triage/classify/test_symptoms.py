import pytest

from tests.support import ROOT
from triage.classify.authorship import TVMS, Authorship
from triage.classify.symptoms import from_compiler_log, from_raised, normalise
from triage.classify.tracebacks import Frame, Raised, scrub


@pytest.mark.parametrize(
    ("expected", "message"),
    [
        ("divide by zero", "Check failed: pb->value != 0 (0 vs. 0) : Divide by zero"),
        ("check (!info.dom.IsNothing())", "Check failed: (!info.dom.IsNothing()) is false: "),
        (
            "input [Begin=N, End=N] is invalid for axis=N",
            "Check failed: (strides[i] < 0 ? (end_i <= begin_i) : (begin_i <= end_i)) is false: "
            ": Input [Begin=1, End=0] is invalid for axis=1",
        ),
        (
            "duplicated block name root in function _ not supported",
            "Check failed: (block_names_.count(block->name_hint) == 0) is false: "
            "Duplicated block name root in function group_norm not supported!",
        ),
        (
            "concat expects the input tensors to have the same shape",
            "Concat expects the input tensors to have the same shape. However, the input "
            "contains tensors whose shapes on dimension 2 is T.int64(-1) and T.int64(0)",
        ),
        (
            "PrimExpr _ has not been computed",
            'PrimExpr tile_dim_0 * n in function I.GlobalVar("main") has not been computed',
        ),
        (
            "_ expects a tuple of tensors",
            'ir.Op(ty=ir.Type(span=None), name="relax.concat", support_level=10) expects a tuple '
            "of tensors. However, the given input is R.Shape([1])",
        ),
        ("the padding factor _", "The padding factor (T.int64(12) - n) * T.int64(3)"),
        ("node cannot handle ShapeExpr inputs", "Node  cannot handle ShapeExpr inputs."),
        ("node cannot handle ShapeExpr inputs", "Node /a.0/Max cannot handle ShapeExpr inputs."),
        ("var _ is not defined", "Var gv is not defined"),
        ("the padding factor _", "The padding factor (n + T.int64(2)) * T.int64(2)"),
        ("the padding factor _", "The padding factor (m * n // T.int64(3) + T.int64(4))"),
        ("cannot convert DTYPE at N to _", "Cannot convert int4x8 at 0x7f3a to fused_exp_1\nIR"),
    ],
)
def test_a_message_loses_what_changes_from_case_to_case(expected, message):
    assert normalise(message) == expected


def raised_in(path, kind, message="", code=""):
    frames = Frame.at("<case> define", 1, "<module>"), Frame.at(path, 9, "apply", code)
    return Raised(kind, message, frames)


def test_two_bare_asserts_in_one_function_are_two_symptoms():
    path = "/opt/env/site-packages/tvm/s_tir/dlight/gpu/gemv.py"
    first, second = (
        from_raised(raised_in(path, "AssertionError", code=code), "compile").symptom
        for code in ("assert s_loops", "assert r_loops")
    )
    assert str(first) == "crash in dlight gemv.apply: assert s_loops"
    assert first != second


IMPORTER = "/opt/env/site-packages/tvm/relax/frontend/onnx/onnx_frontend.py"


@pytest.mark.parametrize(
    ("kind", "message", "code", "verdict"),
    [
        ("ValueError", "Only constant axes are supported.", "raise ValueError(", "unsupported"),
        ("AssertionError", "Unsupported mode", "assert mode in modes, (", "unsupported"),
        ("TypeError", "It only supports floats", "raise TypeError(why)", "unsupported"),
        ("OpNotImplemented", "DFT", "raise tvm.error.OpNotImplemented(msg)", "unsupported"),
        ("ValueError", "Shapes differ", "raise ValueError(why)", "finding"),
        ("KeyError", "'axes'", "attr['axes']", "finding"),
        ("TypeError", "unsupported operand type(s) for +", "end = start + size", "finding"),
        ("TypeError", "'<' not supported between instances", "if axis < 0:", "finding"),
        ("TypeError", "'tuple' object does not support item assignment", "a[0] = 1", "finding"),
        ("TypeError", "unsupported format string", 'raise ValueError(f"{axis:d}")', "finding"),
    ],
)
def test_only_a_deliberate_refusal_is_unsupported(kind, message, code, verdict):
    assert from_raised(raised_in(IMPORTER, kind, message, code), "build").verdict == verdict


def test_what_numpy_declines_is_not_a_refusal_of_tvms():
    raised = raised_in(IMPORTER, "NotImplementedError", "not supported", "np.pad(x, pads)")
    inside = Frame.at("/opt/env/site-packages/numpy/pad.py", 1, "pad", "raise NotImplementedError")
    raised = raised._replace(frames=(*raised.frames, inside))
    assert from_raised(raised, "build").verdict == "finding"


def test_compiler_errors_are_told_apart_by_the_missing_function_and_not_by_the_line():
    log = 'tvm_kernels.cu({}): error: identifier "{}" is undefined\n  y[0] = ...'
    logs = [log.format(*each) for each in enumerate(["hsinh", "hsinh", "hcosh"])]
    assert [str(from_compiler_log(each).symptom) for each in logs] == [
        f"invalid-cuda: identifier {name} is undefined" for name in ("hsinh", "hsinh", "hcosh")
    ]


def test_paths_of_this_machine_are_cut_out():
    text = 'File "/home/me/env/site-packages/tvm/topi/x.py" and /tmp/abc/header.h, a/b = 1/2'
    assert scrub(text) == 'File "tvm/topi/x.py" and header.h, a/b = 1/2'


@pytest.mark.parametrize(("stage", "verdict"), [("build", "unsupported"), ("compile", "finding")])
def test_a_schedule_may_be_refused_only_where_the_case_chose_it(stage, verdict):
    raised = raised_in("/opt/tvm/src/s_tir/schedule/concrete_schedule.cc", "ScheduleError", "no")
    assert from_raised(raised, stage).verdict == verdict


@pytest.mark.parametrize("path", ["<case> run", str(ROOT / "fuzz/sandbox/trial.py")])
def test_an_error_in_our_own_lines_is_no_finding(path):
    assert from_raised(raised_in(path, "KeyError", "'x'"), "run").verdict == "harness-error"


USERS, DRAWN = Authorship(True, True), Authorship(False, True)
PASS = "/project/src/s_tir/transform/some_pass.cc"
CHECK = "Check failed: (loop->only_child != nullptr) is false: "


@pytest.mark.parametrize(
    ("path", "message", "refused_for"),
    [
        (PASS, "Nested scopes are not supported", [USERS, DRAWN]),
        (PASS, f"{CHECK}A scope must be inside a loop", [USERS]),
        (PASS, "data type int3 not supported yet", [USERS, DRAWN, TVMS]),
        ("/opt/env/site-packages/tvm/ir/transform.py", "Cannot lower this store", [USERS]),
        (PASS, CHECK, []),
        (PASS, f"{CHECK}It expects flat buffers. Has FlattenBuffer been run?", []),
        (PASS, "Cannot find the buffer of x", []),
        (PASS, "It has 3 lanes\nError in pass: this is not supported", []),
        ("/project/src/sym/int_set.cc", "The bound must be positive", []),
    ],
)
def test_a_refusal_depends_on_its_words_and_on_who_wrote_the_kernel(path, message, refused_for):
    raised = raised_in(path, "InternalError", message)
    verdicts = {by: from_raised(raised, "compile", by).verdict for by in (USERS, DRAWN, TVMS)}
    assert [by for by, verdict in verdicts.items() if verdict == "unsupported"] == refused_for


def test_a_refusal_keeps_its_class_on_its_way_through_cpp():
    path = "/opt/env/site-packages/tvm/relax/transform/legalize_ops/nn.py"
    raised = raised_in(path, "RuntimeError", "no such mode", "raise NotImplementedError(why)")
    assert from_raised(raised, "compile").verdict == "unsupported"
