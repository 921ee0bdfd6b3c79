import io
import re
from pathlib import Path

import numpy as np
import pytest

from generators.inputs import MAX_LISTED
from tests.triage.reports.samples import SEEN, SYMPTOM, case, entry, evidence
from triage.reports.repro import ARRAYS_FILE, Reproducer


def test_a_report_has_what_a_maintainer_needs(corpus, tvm_fuzz):
    corpus.add(entry(), {})
    text = tvm_fuzz("report", "overrun").out
    for part in [
        f"```python\n{Reproducer(entry()).minimal()}```",
        "### Expected behavior",
        "`y[i] = -x[i];`",
        "**TVM:** `0.27.0`",
        "`negative(float32[1])` passes",
        "| `fallback` | passes | passes |",
        "| 0.27.0 | stock | simulator | this bug |",
        "**Culprit:** dlight GEMV",
        "has not been seen on a real GPU",
        "compute-sanitizer --tool memcheck",
    ]:
        assert part in text
    assert "not show on stock" not in text
    assert tvm_fuzz("report", "overrun", "--out", "issue.md").out == ""
    assert Path("issue.md").read_text() == text


@pytest.mark.parametrize(
    ("device", "in_words", "in_brief"),
    [("sim", "the tvm-fuzz PTX simulator", "simulator"), ("gpu", "a real GPU", "GPU")],
)
def test_the_device_is_labelled_device(corpus, tvm_fuzz, device, in_words, in_brief):
    corpus.add(entry(found_with={"device": device}, outcomes=[SEEN | {"device": device}]), {})
    lines = tvm_fuzz("report", "overrun").out.splitlines()
    assert f"- **Device:** {in_words}" in lines
    assert "| TVM | With | Device | Outcome |" in lines
    assert f"| 0.27.0 | stock | {in_brief} | this bug |" in lines


def test_large_arrays_are_stored_beside_the_script_and_never_with_the_time(monkeypatch):
    large = entry(case=case(MAX_LISTED + 1))
    stored = Reproducer(large).files[ARRAYS_FILE]
    assert np.load(io.BytesIO(stored))["array0"].view("float32").tolist() == [
        *range(MAX_LISTED + 1)
    ]
    monkeypatch.setattr("time.time", lambda: 10**9)
    assert Reproducer(large).files[ARRAYS_FILE] == stored


def test_a_gpu_is_named_once_one_has_shown_the_bug(corpus, tvm_fuzz):
    corpus.add(entry(outcomes=[SEEN, SEEN | {"device": "gpu"}]), {})
    text = tvm_fuzz("report", "overrun").out
    assert "Seen on a real GPU and on the tvm-fuzz PTX simulator." in text


def test_a_compiler_crash_needs_no_sanitizer(corpus, tvm_fuzz):
    crash = SYMPTOM | {"kind": "crash", "stage": "compile"}
    corpus.add(entry(evidence=evidence(symptom=crash)), {})
    text = tvm_fuzz("report", "overrun").out
    assert "before any kernel runs" in text
    assert "sanitizer" not in text


def test_a_bug_behind_fixes_and_patches_says_so_and_applies_them_in_order(corpus, tvm_fuzz):
    names = ["fix_launch.py", "patch_2.py", "patch_10.py"]
    outcomes = [SEEN | {"verdict": "pass", "symptom": ""}, SEEN | {"fixes": True}]
    setup = {"fixes": True, "patches": [{"name": "mine.py", "source": ""}]}
    corpus.add(entry(outcomes=outcomes, found_with=setup), dict.fromkeys(names, "pass"))
    text = tvm_fuzz("report", "overrun").out
    assert "does not show on stock TVM. It needs tvm-fuzz's fixes and the patch mine.py" in text
    assert "Stock TVM passes this case" in text
    assert ", ".join(names) in text
    assert re.findall(r"HERE / '(.*?)'", text) == names


def test_a_reproducer_waits_for_the_assertion_that_its_own_case_makes():
    said = "dlight bound threads in a function whose target is llvm"
    symptom = {"kind": "wrong-result", "stage": "build", "message": said}
    failed = entry(evidence=evidence(symptom=symptom, message=f"AssertionError: {said}"))
    script = Reproducer(failed).attachments()["repro.py"]
    assert f"(?i){said}" in script
    assert "AssertionError: mismatch" not in script
