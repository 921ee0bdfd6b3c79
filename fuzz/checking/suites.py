"""Checks a file of pytest tests. Each test is checked as a script is, under its own name."""

from collections import Counter
from collections.abc import Iterator

from fuzz.checking.checker import Checked, Checker
from fuzz.checking.scripts import check_script, run_script, timed
from fuzz.output import note
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import ON_IMPORT, ScriptOrder, ScriptResult
from fuzz.sandbox.pool import Pool
from oracles.outcome import Outcome, Setup
from triage.errors import BadInput
from triage.reports.document import counted

_SKIPPED, _IDLE = "skipped", "built nothing"


def check_suite(pool: Pool, checker: Checker, order: ScriptOrder) -> Iterator[Checked]:
    skipped: dict[tuple[str, str], list[str]] = {}
    tally, has_lines = Counter[str](), False
    running = pool.submit(_some_tests, order, checker.setup)
    while True:
        batch = running.result()
        started = {
            name: check_script(pool, checker, order._replace(test=name), result)
            for name, result in batch.tests.items()
        }
        order = order._replace(finished=order.finished | batch.tests.keys())
        if batch.has_more:
            running = pool.submit(_some_tests, order, checker.setup)
        for name, result in batch.tests.items():
            lines = [*_named(name, result, started[name])]
            has_lines |= bool(lines)
            yield from lines
            if result.skipped and not lines:
                skipped.setdefault((name.partition("[")[0], result.skipped), []).append(name)
            if name != ON_IMPORT:
                tally["" if lines else _SKIPPED if result.skipped else _IDLE] += 1
        if not batch.has_more:
            break
    # A test of many parameters is often skipped for most of them.
    for (_, why), [first, *others] in skipped.items():
        message = f"it is skipped{f', with {len(others)} more of its cases' * bool(others)}: {why}"
        yield Checked(Outcome(verdict="inconclusive", message=message), program=first)
    counts = [counted(tally.total(), "test"), *(f"{n} {how}" for how, n in tally.items() if how)]
    if not (has_lines or skipped):
        yield Checked(Outcome(verdict="inconclusive", message=", ".join(counts)))
    elif tally:
        note(f"{order.path}: {', '.join(counts)}")


def _some_tests(sandbox: Sandbox, order: ScriptOrder, setup: Setup) -> ScriptResult:
    """As many as one process runs. One that it could not finish gets a process of its own."""
    batch = sandbox.run_script(timed(order), setup)
    tests = {
        name: run_script(sandbox, order._replace(test=name), setup) if each.has_more else each
        for name, each in batch.tests.items()
    }
    return batch._replace(tests=tests)


def _named(test: str, result: ScriptResult, lines: Iterator[Checked]) -> Iterator[Checked]:
    try:
        for each in lines:
            yield each._replace(program=", ".join(filter(None, [test, each.program])))
    except BadInput as error:
        why = f"{result.mistake}." if result.mistake else str(error)
        yield Checked(Outcome(verdict="inconclusive"), program=test, mistake=why)
