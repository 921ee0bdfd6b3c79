"""What holds of every fix and witness: each has its entry, stands alone, and hides nothing."""

import ast
import re
import sys
from collections import Counter
from pathlib import Path

import pytest

import generators
from benchmarks.regressions import REGRESSIONS
from fuzz.fixes import catalogue
from fuzz.fixes.bundle import bundle
from fuzz.sandbox.client import Sandbox
from oracles.outcome import Outcome, Setup, Symptom
from tests.changed_tvm import REPAIRED_SHRINK, SITE, copy_of_tvm
from tests.support import PASSES, QUICK, STOCK, chain, patched, tensor
from triage.corpus.folders import SHIPPED
from triage.corpus.store import Corpus

CORPUS = Corpus(SHIPPED)
FIXES = [name for name, source in catalogue().items() if not source.is_witness]
PROVEN = [e for e in CORPUS.entries.values() if e.cause and (e.cause.fix or e.cause.witness)]
ENTRY_ID = r'"([0-9a-f]{6})"'
SHRINK = "shrink_of_integers"


def case_of(name):
    return CORPUS.get(catalogue()[name].entry).case


@pytest.mark.parametrize("source", catalogue().values(), ids=catalogue())
def test_each_names_its_entry_and_a_place_in_tvm(source):
    entry = CORPUS.get(source.entry)
    assert (entry.merged_into, entry.cause.identity) == ("", source.name)
    assert source.fault
    if source.file.startswith("python/"):
        text = (SITE / source.file.removeprefix("python/")).read_text()
        assert source.function.rpartition(".")[2] in text


def test_an_entry_has_the_fix_or_the_witness_of_the_entry_that_it_was_merged_into():
    for entry in PROVEN:
        name = entry.cause.identity
        assert CORPUS.survivor(entry) == CORPUS.get(catalogue()[name].entry), name


def test_no_two_have_one_name():
    paths = Path(catalogue()[SHRINK].path).parents[1].glob("*/[!_]*.py")
    assert sorted(path.stem for path in paths) == sorted(catalogue())


def test_a_generator_draws_around_a_bug_only_while_it_has_no_fix():
    texts = [path.read_text() for path in Path(generators.__file__).parent.rglob("*.py")]
    named = {end for text in texts if "despite(" in text for end in re.findall(ENTRY_ID, text)}
    assert named
    assert named <= {source.entry for source in catalogue().values() if source.is_witness}


def test_all_the_fixes_make_one_file_that_needs_nothing_of_ours():
    tree = ast.parse(bundle(FIXES))
    nodes = list(ast.walk(tree))
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    others = {name.partition(".")[0] for name in imported} - sys.stdlib_module_names
    assert others <= {"tvm", "tvm_ffi", "numpy"}
    defined = Counter(
        ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else node.name
        for node in tree.body
        if isinstance(node, ast.Assign | ast.FunctionDef | ast.ClassDef)
    )
    assert [name for name, count in defined.items() if count > 1] == []


@pytest.mark.parametrize(
    "source",
    [
        bundle(FIXES),
        catalogue()[SHRINK].text,
        "from fuzz.fixes import apply_fixes\napply_fixes()",
    ],
    ids=["bundle", "module", "apply_fixes"],
)
def test_a_fix_works_as_a_patch_on_stock_tvm(sandbox, source):
    assert str(sandbox.judge(case_of(SHRINK), STOCK)) == "wrong-result: wrong values"
    assert sandbox.judge(case_of(SHRINK), patched(source)).verdict == "pass"


def test_only_the_fixes_that_act_are_recorded(sandbox):
    assert sandbox.environment(QUICK).fixes == tuple(FIXES)
    assert sandbox.judge(chain(tensor((3,)), "negative"), QUICK).fixes == ()
    assert sandbox.judge(case_of(SHRINK), QUICK).fixes == (SHRINK,)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_no_fix_hides_a_planted_regression(sandbox, name):
    """`python -m benchmarks.regressions --against none` goes on to file each as a new bug."""
    case, setup = REGRESSIONS[name].cases[0], QUICK.but(patches=(REGRESSIONS[name].patch,))
    is_crash = sandbox.judge(case, setup).symptom.kind == "crash"
    assert is_crash == bool(REGRESSIONS[name].crashes_like)


@pytest.mark.parametrize(("on_stock", "verdict"), [(PASSES, "harness-error"), (None, "finding")])
@pytest.mark.parametrize(("kind", "acted"), [("crash", (SHRINK,)), ("hang", ())])
def test_a_case_that_only_our_fixes_fail_is_our_error(monkeypatch, on_stock, verdict, kind, acted):
    symptom = Symptom(kind=kind, stage="compile", message="m")
    failure = Outcome(verdict="finding", symptom=symptom, fixes=acted)
    monkeypatch.setattr(Sandbox, "_judge", lambda _, c, s: (not s.fixes and on_stock) or failure)
    assert Sandbox().judge(case_of(SHRINK), Setup()).verdict == verdict


@pytest.mark.parametrize(
    ("said", "verdict"),
    [("pad is not supported", "harness-error"), ("Data type bf16 not supported", "unsupported")],
)
def test_a_fix_may_lead_only_to_the_refusal_of_a_dtype(monkeypatch, said, verdict):
    refusal = Outcome(verdict="unsupported", message=said, fixes=(SHRINK,))
    monkeypatch.setattr(Sandbox, "_judge", lambda _, c, s: refusal if s.fixes else PASSES)
    assert Sandbox().judge(case_of(SHRINK), Setup()).verdict == verdict


@pytest.mark.slow
def test_each_fix_stands_down_alone_and_is_probed_once(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    changes = REPAIRED_SHRINK | {
        "tvm/s_tir/dlight/gpu/__init__.py": "\ndel low_batch_gemv.LowBatchGEMV\n"
    }
    setup = Setup(tvm=str(copy_of_tvm(tmp_path / "site", changes)))
    for says in (True, False):
        with Sandbox() as sandbox:
            outcomes = [sandbox.judge(case_of(name), setup) for name in (SHRINK, "empty_loops")]
            stood_down = sandbox.environment(setup).stood_down
        assert [each.verdict for each in outcomes] == ["pass"] * 2
        assert (outcomes[0].fixes, "empty_loops" in outcomes[1].fixes) == ((), True)
        assert "passes its entry's case without it" in stood_down[SHRINK]
        assert "does not fit" in stood_down["declined_schedule"]
        assert (f"{SHRINK} stands down" in capsys.readouterr().err) == says
