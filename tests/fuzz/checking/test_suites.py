"""Files of pytest tests."""

from pathlib import Path

import pytest

from fuzz.checking.suites import check_suite
from fuzz.cli import readers
from fuzz.cli.readers.suites import is_suite
from tests.fuzz.checking.conftest import Untriaged
from tests.support import STOCK
from triage.matching import Known

HEAD = """
import os, time
import numpy as np, pytest, tvm, tvm.testing
from tvm.script import tirx as T

def built(shift=0, loose=0):
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((8,), "float32"), y: T.Buffer((8,), "float32")):
        for i in T.thread_binding(8, thread="threadIdx.x"):
            for _ in T.unroll(1 + i * loose):
                y[i] = x[i + shift] * 2
    return tvm.compile(main, "cuda")

def doubled(library, size=8):
    x, y = (tvm.runtime.tensor(np.ones(size, "float32"), tvm.cuda()) for _ in "xy")
    library(x, y)
    return y.numpy()
"""
TESTS = """
@pytest.fixture(scope="module")
def shared():
    return built()

@tvm.testing.requires_cuda
@pytest.mark.parametrize("shift", [1, 0])
def test_shifted(shift):
    assert (doubled(built(shift)) == 2).all()

def test_dies():
    os.abort()

class TestShared:
    def test_wrong_call(self, shared):
        with pytest.raises(ValueError):
            doubled(shared, 9)

    def test_own_check(self, shared, factor):
        tvm.testing.assert_allclose(doubled(shared), np.full(8, factor))

def test_refused():
    with pytest.raises(Exception, match="unroll"):
        built(loose=1)

@pytest.mark.xfail(reason="known")
def test_known():
    doubled(built(1))

@pytest.mark.skipif(not tvm.testing.env.has_cuda_compute(9), reason="needs Hopper")
@pytest.mark.parametrize("n", range(3))
def test_skipped(n):
    built()

def test_stale():
    tvm.renamed

def test_stale_words():
    doubled(library := built())
    assert "renamed" in library.mod.imports[0].inspect_source()

def test_idle():
    pass

def test_own_callback():
    compile = lambda code: tvm.support.nvcc.compile_cuda(code, "cubin", options=["-DUNUSED"])
    tvm.register_global_func("tvm_callback_cuda_compile", compile, override=True)
    doubled(built())

if __name__ == "__main__":
    tvm.testing.main()
"""


@pytest.fixture
def lines(pool, tmp_path):
    def lines(text, chosen=""):
        (tmp_path / "conftest.py").write_text(
            "import pytest\nfactor = pytest.fixture(name='factor')(lambda: 3)"
        )
        (tmp_path / "tests.py").write_text(HEAD + text)
        order = readers.read(f"{tmp_path / 'tests.py'}{chosen}", None, None, {}).content
        checker = Untriaged(STOCK, Known, False, lambda: lambda *smaller: None)
        return [
            (each.program.partition(",")[0], each.mistake or str(each.outcome))
            for each in check_suite(pool, checker, order)
        ]

    return lines


def test_each_test_has_its_own_verdict_whatever_the_others_do(lines):
    expected = [
        ("test_shifted[1]", "global read out of bounds"),
        ("test_shifted[0]", "pass"),
        ("test_dies", "SIGABRT"),
        ("TestShared::test_wrong_call", "pass"),
        ("TestShared::test_own_check", "pass"),
        ("TestShared::test_own_check", "wrong-result"),
        ("test_refused", "unsupported: the test expects this error"),
        ("test_known", "inconclusive: the test is expected to fail (known), and it gives memory"),
        ("test_stale", "no attribute 'renamed'"),
        ("test_stale_words", "pass"),
        ("test_stale_words", "AssertionError: 'renamed' in library"),
        ("test_own_callback", "pass"),
        ("test_skipped[0]", "with 2 more of its cases: needs Hopper"),
    ]
    got = lines(TESTS)
    assert [name for name, _ in got] == [name for name, _ in expected]
    assert [
        pair for pair, (_, words) in zip(got, expected, strict=True) if words not in pair[1]
    ] == []


def test_a_slow_test_costs_only_its_own_verdict(lines, sandbox, monkeypatch):
    text = "def test_slow(): time.sleep(60)\ndef test_next(): doubled(built())"
    assert lines(text, "::test_next") == [("test_next", "pass")]
    monkeypatch.setattr(sandbox, "_time_limit", 1.5)
    assert lines(text) == [
        ("test_slow", "inconclusive: the script ran out of time"),
        ("test_next", "pass"),
    ]


@pytest.mark.parametrize(
    ("text", "chosen", "words"),
    [
        ("import gone\ndef test_a(): pass", "", "No module named 'gone'"),
        ("pytest.importorskip('gone')\ndef test_a(): pass", "", "it is skipped"),
        ("def test_a(): pass", "::test_b", "it has no test test_b"),
        ("def test_a(gone): pass", "", "there is no fixture gone"),
        ("def test_a(): pass", "", "inconclusive: 1 test, 1 built nothing"),
    ],
)
def test_a_file_that_builds_nothing_says_why(lines, text, chosen, words):
    [(_, said)] = lines(text, chosen)
    assert words in said


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "tvm.testing.main()", True),
        ("a.py", "class TestA:\n    def test_a(self): pass", True),
        ("a.py", "def test_a(): pass\ntest_a()", False),
        ("test_a.py", "def test_a(): pass\ntest_a()", True),
        ("test_a.py", "@T.prim_func\ndef test_a(): pass", False),
    ],
)
def test_tests_are_told_from_a_script(name, text, expected):
    assert is_suite(Path(name), text) == expected


UNCALLED = """
def test_scatter():
    @T.prim_func(s_tir=True)
    def main(x: T.Buffer((8,), "float32"), at: T.Buffer((8,), "int32"), y: T.Buffer((8,))):
        for i in T.thread_binding(8, thread="threadIdx.x"):
            y[at[i] % 2] = x[i]
    tvm.compile(main, "cuda")

def test_overrun():
    built(shift=1)

def test_impure():
    from tvm.script import ir as I, relax as R
    tvm.register_global_func("copy", lambda x, y: y.copyfrom(x))

    @I.ir_module
    class Module:
        @R.function
        def main(x: R.Tensor((4,), "float32"), y: R.Tensor((4,), "float32")):
            z = R.call_pure_packed("copy", x, y, ty_args=R.Tensor((4,), "float32"))
            return y

    vm = tvm.relax.VirtualMachine(tvm.relax.build(Module, "llvm"), tvm.cpu())
    vm["main"](*(tvm.runtime.tensor(np.full(4, n, "float32")) for n in (1, 2)))
"""


def test_what_a_test_does_not_mean_to_be_sound_is_no_finding(lines):
    assert [said.partition(":")[0] for _, said in lines(UNCALLED)] == ["inconclusive"] * 3
