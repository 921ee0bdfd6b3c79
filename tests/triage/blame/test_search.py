"""The first bad step of TVM's real bugs, each read in its source."""

import pytest

from tests.support import STOCK
from triage.corpus.store import Corpus


@pytest.mark.parametrize(
    ("known", "step", "file"),
    [
        ("5289fb", "LowerCrossThreadReduction", "lower_cross_thread_reduction.cc"),
        ("33b714", "ThreadSync", "thread_storage_sync.cc"),
        ("16e176", "FlattenBuffer", "flatten_buffer.cc"),
        ("e859d5", "MergeSharedMemoryAllocations", "merge_shared_memory_allocations.cc"),
        ("060add", "LegalizeOps (nn.layer_norm)", "legalize_ops/nn.py"),
        ("e956f2", "importer (OneHot)", "onnx_frontend.py"),
        ("fd957f", "dlight Fallback (reverse_compute_inline)", "gpu/fallback.py"),
        ("df1335", "schedule (rfactor)", "primitive/reduction.cc"),
        ("3f2938", "code generation", "codegen_cuda.cc"),
        ("894c99", "runtime", "cuda_module.cc"),
        ("750f6c", "LegalizeOps", "topi/nn/batch_norm.py"),
        ("c3ed04", "unknown", ""),
    ],
)
def test_a_known_bug_is_blamed_on_its_step(sandbox, tmp_path, known, step, file):
    entry = Corpus(tmp_path).get(known)
    setup = STOCK if entry.blame.fix else entry.found_with
    diagnosis = sandbox.diagnose(entry.case, entry.evidence, setup)
    assert (str(diagnosis.step), diagnosis.step.file.endswith(file)) == (step, True)
    assert bool(diagnosis.doubt) == (step == "unknown")


def test_the_ir_that_enters_the_step_is_cut_to_what_shows_the_bug(sandbox, tmp_path):
    entry = Corpus(tmp_path).get("d103d7")
    excerpt = sandbox.diagnose(entry.case, entry.evidence, STOCK).excerpt
    assert excerpt.call == "tirx.transform.FlattenBuffer()"
    assert len(excerpt.before.splitlines()) < 10
    assert excerpt.before != excerpt.after


def test_a_quirk_is_credited_only_with_the_output_that_it_predicts(sandbox, tmp_path):
    entry = Corpus(tmp_path).get("31a13b")
    seen = entry.evidence.mismatch
    other = seen.but(first=[each.but(actual="12345") for each in seen.first])
    quirks = [
        sandbox.diagnose(entry.case, entry.evidence.but(mismatch=each), STOCK).quirk
        for each in (seen, other)
    ]
    assert quirks == ["a product with the constant 0 is 0", ""]
