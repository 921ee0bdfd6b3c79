"""Checks an ONNX model whole and then in parts, to name each node that is wrong."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import as_completed

from fuzz.checking.checker import Checked, Checker
from fuzz.output import note
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from fuzz.sandbox.pool import Pool
from generators.case import Case
from generators.programs.onnx.parts import Part
from oracles.outcome import Outcome
from triage.reports.document import counted

# In operators. The simulator seldom gets through a larger one, so its parts do not wait for that.
LARGE = 30
_PROGRESS_EVERY_S = 10
_TOO_LARGE = "the simulator gave up|timeout|takes too long|out of memory|SIGKILL|hang on rounding"
_NO_MODEL = Outcome(verdict="inconclusive", message="it cannot be made a model of its own")


def check_model(pool: Pool, checker: Checker, case: Case, name: str) -> Iterator[Checked]:
    """One result for each distinct bug, in the order of the nodes, or else one for the model."""
    setup, count = checker.setup, len(case.program.operators())
    is_large = count > LARGE
    if is_large:
        note(f"{name}: {count} operators; checking it whole and in parts")
    judged = pool.submit(Sandbox.judge, case, setup.but(impatient=is_large))
    if not is_large and judged.result().verdict == "pass":
        yield pool.submit(checker.explain, case, judged.result()).result()
        return
    parts = pool.submit(Sandbox.call, Request(setup, Service.parts, case)).result()
    alone = _checked(pool, checker, [part for part in parts if len(part.places[0]) == 1], name)
    wrong = {place[0] for part, each in alone if each.outcome.symptom for place in part.places}
    # A chain that holds a wrong node would only show that bug again.
    chains = [part for part in parts if part.places[0][1:] and not wrong & {*part.places[0]}]
    results = alone + _checked(pool, checker, chains, name)

    whole = judged.result()
    if is_large:
        if whole.symptom and whole.symptom.kind == "hang":
            whole = Outcome(verdict="inconclusive", message="it takes too long")
        note(f"{name}: whole: {whole}")
    is_explained, nodes = _is_explained(whole, results), list[str]()
    if whole.symptom and whole.node and not is_explained:
        # The parts have static shapes, and the importer may need the symbols to go wrong.
        part = pool.submit(Sandbox.call, Request(setup, Service.part_at, case, whole.node)).result()
        results += _checked(pool, checker, [part], name)
        is_explained, nodes = _is_explained(whole, results), part.names
    yield from _distinct_bugs(results)
    if not is_explained:
        has_verdict = whole.verdict not in ("inconclusive", "unsupported")
        outcome = whole if has_verdict else _of_all_parts(whole, results)
        yield pool.submit(checker.explain, case, outcome).result()._replace(nodes=nodes)


def _is_explained(whole: Outcome, results: Sequence[tuple[Part, Checked]]) -> bool:
    """A wrong value can come out at the end in any form, but an error keeps its message."""
    symptom, failures = whole.symptom, [each.outcome for _, each in results if each.found]
    is_vague = symptom is None or symptom.silent or symptom.stage == "compare"
    return whole.verdict != "harness-error" and any(is_vague or f.shows(symptom) for f in failures)


def _distinct_bugs(results: Sequence[tuple[Part, Checked]]) -> Iterable[Checked]:
    bugs: dict[str, Checked] = {}
    for part, each in sorted(results, key=lambda pair: pair[0].places[0]):
        if each.found or each.outcome.verdict == "harness-error":
            finding = each.found[0].finding if each.found else None
            key = (finding.known_as or finding.signature) if finding else each.outcome.message
            first = bugs.setdefault(key, each._replace(outcome=_said_shrunk(each.outcome, part)))
            bugs[key] = first._replace(nodes=[*first.nodes, *part.names])
    return bugs.values()


def _checked(
    pool: Pool, checker: Checker, parts: Sequence[Part], name: str
) -> list[tuple[Part, Checked]]:
    futures = [pool.submit(checker.check, part.case or _NO_MODEL) for part in parts]
    said = time.monotonic()
    for done, _ in enumerate(as_completed(futures), 1):
        if time.monotonic() - said >= _PROGRESS_EVERY_S:
            said, what = time.monotonic(), "chains" if parts[0].places[0][1:] else "kinds of node"
            note(f"{name}: {done} of {len(parts)} {what} checked")
    return [(part, future.result()) for part, future in zip(parts, futures, strict=True)]


def _said_shrunk(outcome: Outcome, part: Part) -> Outcome:
    return outcome.but(message="with smaller tensors: " * part.is_shrunk + outcome.message)


def _of_all_parts(whole: Outcome, results: Sequence[tuple[Part, Checked]]) -> Outcome:
    """Where the whole has no verdict and no part has a bug."""
    open_ = [(part, each.outcome) for part, each in results if each.outcome.verdict != "pass"]
    if open_:
        part, first = next((pair for pair in open_ if pair[1].verdict == whole.verdict), open_[0])
        passed = f"{len(results) - len(open_)} of {counted(len(results), 'part')} pass"
        return whole.but(message=f"at {part.names[0]}: {first.message.strip()}\n{passed}")
    # Only its size may have kept it from a verdict, and not a doubt of what it means.
    if not results or not re.search(_TOO_LARGE, whole.message):
        return whole
    shrunk = sum(part.is_shrunk for part, _ in results)
    outcomes = [each.outcome for _, each in results]
    return Outcome(
        verdict="pass",
        message=f"its {counted(len(results), 'distinct part')} pass"
        + f", {shrunk} of them with smaller tensors" * bool(shrunk)
        + f"; the whole has no verdict ({whole.message})",
        judged_by=tuple(dict.fromkeys(by for each in outcomes for by in each.judged_by)),
        compared=sum(each.compared for each in outcomes),
        checks=() if any(each.compared for each in outcomes) else outcomes[0].checks,
    )
