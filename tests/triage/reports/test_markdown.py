import pytest

from triage.reports.document import paragraph
from triage.reports.markdown import to_markdown


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("So powf(x, y) is exp2(y * log2(x)).", "So `powf(x, y)` is `exp2(y * log2(x))`."),
        ("It solves `x < 0`, even so", "It solves `x < 0`, even so"),
        ("It crashes (apache/tvm#20036).", "It crashes (`apache/tvm#20036`)."),
        ("A lone ` and @someone", "A lone `` ` `` and `@someone`"),
    ],
)
def test_code_stays_whole_and_a_sentence_keeps_its_punctuation(text, written):
    assert to_markdown([paragraph(text)]) == f"{written}\n"
