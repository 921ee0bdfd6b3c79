"""JUnit XML, for CI. A test fails exactly where the command's exit status says to look."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from triage.corpus.replay import Replayed
from triage.corpus.runs import FindingRow, Summary
from triage.reports.document import counted, printable
from triage.reports.since import since_line
from triage.reports.summary import change_blocks, headline, overview
from triage.reports.text import to_text


class _Test(NamedTuple):
    name: str
    result: Literal["failure", "error", "skipped"] | None
    message: str
    detail: str = ""
    seconds: float = 0


def replay_junit(results: Sequence[Replayed]) -> str:
    return _suite("tvm-fuzz.replay", list(map(_replayed, results)))


def run_junit(summary: Summary) -> str:
    errors = counted(summary.harness_errors, "harness error")
    pending = f"{counted(summary.pending, 'failure')} still to be reduced"
    about = f"{headline(summary)}\n{to_text(overview(summary))}"
    tests = [
        _Test(
            "harness", "error" if summary.harness_errors else None, errors, about, summary.elapsed_s
        ),
        _Test("reductions", "failure" if summary.pending else None, pending),
    ]
    tests += [_Test(f"family {name}", "error", why) for name, why in summary.left_out.items()]
    detail = to_text(change_blocks(summary))
    if since := summary.since:
        test = _Test("since the previous run", None, since_line(since), detail)
        tests.append(test._replace(result="failure") if since.broken else test)
    if around := summary.around:
        test = _Test(f"around {around.id}", None, headline(summary), detail)
        tests.append(test._replace(result="failure") if around.needs_attention else test)
    return _suite("tvm-fuzz.run", [*tests, *map(_found, summary.findings)])


def _replayed(result: Replayed) -> _Test:
    outcome = result.outcome
    detail = "\n".join(filter(None, [result.title, outcome.message, outcome.traceback]))
    test = _Test(result.id, None, result.describe(), detail, result.seconds)
    if outcome.verdict == "harness-error":
        return test._replace(result="error")
    return test._replace(result="failure") if result.needs_attention else test


def _found(row: FindingRow) -> _Test:
    label = "regression" if row.regression else "new" if row.new else f"known ({row.status})"
    result: Literal["failure", "skipped"] = "failure" if row.new or row.regression else "skipped"
    detail = f"{counted(row.count, 'hit')}. See `tvm-fuzz show {row.id}`."
    return _Test(row.id, result, f"{label}: {row.title}", detail)


def _suite(name: str, tests: Sequence[_Test]) -> str:
    results = Counter(test.result for test in tests)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=name,
        tests=str(len(tests)),
        failures=str(results["failure"]),
        errors=str(results["error"]),
        skipped=str(results["skipped"]),
        time=f"{sum(test.seconds for test in tests):.3f}",
    )
    for test in tests:
        case = ElementTree.SubElement(
            suite, "testcase", classname=name, name=printable(test.name), time=f"{test.seconds:.3f}"
        )
        if test.result:
            child = ElementTree.SubElement(case, test.result, message=printable(test.message))
            child.text = printable(test.detail)
        else:
            said = f"{test.message}\n{test.detail}".strip()
            ElementTree.SubElement(case, "system-out").text = printable(said)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
