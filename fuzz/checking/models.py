"""Checks a model whole and then in parts, to name each node that is wrong."""

import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from typing import NamedTuple

import numpy as np

from fuzz.checking.checker import Checked, Checker
from fuzz.output import note
from fuzz.sandbox.client import Sandbox
from fuzz.sandbox.messages import Request, Service
from fuzz.sandbox.pool import Pool
from generators import dtypes
from generators.case import Case
from generators.inputs import Input, sizes_of, spell_out
from generators.programs.parts import Model, Part, Place
from oracles.outcome import Outcome, Setup
from oracles.simulator.faults import LEFT_OUT, UNCHECKED
from triage.reports.document import counted

# In operators. The simulator seldom gets through a larger one, so its parts do not wait for that.
LARGE = 30
_PROGRESS_EVERY_S = 10
_ROUNDING = "hang on rounding"
_TOO_LARGE = f"the simulator gave up|timeout|takes too long|out of memory|SIGKILL|{_ROUNDING}"
_TOO_LARGE += f"|{LEFT_OUT}"
_SHARE_KEPT = 1 / 16
_NO_MODEL = Outcome(verdict="inconclusive", message="it cannot be made a model of its own")
_TOO_LONG = Outcome(verdict="inconclusive", message="it takes too long")
_NOT_ALONE = "it cannot be compiled apart from the model"


class _Result(NamedTuple):
    part: Part
    checked: Checked

    @property
    def outcome(self) -> Outcome:
        return self.checked.outcome


def check_model(pool: Pool, checker: Checker, case: Case[Model], name: str) -> Iterator[Checked]:
    """One result for each distinct bug, in the order of the nodes, or else one for the model."""
    count = len(case.program.operators())
    if is_large := count > LARGE:
        note(f"{name}: {count} operators; checking it whole and in parts")
    judged = pool.submit(_judge_whole, case, checker.setup, is_large)
    if not is_large and _is_final(judged.result()):
        yield pool.submit(checker.explain, case, judged.result()).result()
        return
    results = (parts := _Parts(pool, checker, case, name, judged)).results()

    whole, names = judged.result(), list[str]()
    if is_large:
        note(f"{name}: whole: {whole}")
    if whole.symptom and whole.node and not _is_explained(whole, results):
        # The importer may have lost track of a shape some nodes earlier.
        node, place = case.program.place_behind(case, whole.node)
        behind = parts.cut([place]) if place else []
        results += parts.checked([part._replace(names=[node]) for part in behind])
        names = [node]
    yield from (bugs := _distinct_bugs(results)).values()
    if not _is_explained(whole, results):
        is_open = whole.verdict in ("inconclusive", "unsupported")
        is_open |= whole.verdict == "pass" and whole.is_sampled
        outcome, names = _of_all_parts(whole, results) if is_open else (whole, names)
        checked = pool.submit(_explain_whole, checker, case, outcome, name).result()
        if _bug(checked) not in bugs:
            yield checked._replace(nodes=names)


def wrong_nodes(
    pool: Pool, checker: Checker, case: Case, whole: Outcome, name: str
) -> list[Checked]:
    """Of a model that has compiled and run elsewhere: each distinct bug that its parts run into."""
    (judged := Future[Outcome]()).set_result(whole)
    results = _Parts(pool, checker, case, name, judged).results()
    return [
        *_distinct_bugs([each for each in results if not _does_not_compile(each.outcome)]).values()
    ]


def _explain_whole(
    sandbox: Sandbox, checker: Checker, case: Case[Model], outcome: Outcome, name: str
) -> Checked:
    if outcome.symptom and case.program.is_in_a_file:
        copy = case.program.copied(case)
        if copy and (alike := sandbox.judge(copy, checker.setup)).shows(outcome.symptom):
            return checker.explain(sandbox, copy, alike)
        if checker.save:
            note(f"{name}: not saved, since only the file itself shows it")
        checker = checker._replace(save=False)
    return checker.explain(sandbox, case, outcome)


def _judge_whole(sandbox: Sandbox, case: Case, setup: Setup, is_large: bool) -> Outcome:
    """Its parts stand in for a model that takes long, so only a hang is given more time."""
    outcome = sandbox.judge(case, setup.but(impatient=True))
    if not (outcome.symptom and outcome.symptom.kind == "hang"):
        return outcome
    return _TOO_LONG if is_large else sandbox.judge(case, setup)


class _Parts(NamedTuple):
    pool: Pool
    checker: Checker
    case: Case
    name: str
    whole: Future[Outcome]

    def results(self) -> list[_Result]:
        parts = self.cut()
        results = self.checked([part for part in parts if len(part.places[0]) == 1])
        wrong = {place[0] for each in results if each.outcome.symptom for place in each.part.places}
        # A chain that holds a wrong node would only show that bug again.
        chains = [part for part in parts if part.places[0][1:] and not wrong & {*part.places[0]}]
        while chains:
            shorter = set[Place]()
            for each in self.checked(chains):
                # It is several kernels, and each of them lies within a shorter chain.
                is_split = _NOT_ALONE in each.outcome.message and each.part.places[0][2:]
                if is_split or LEFT_OUT in each.outcome.message:
                    shorter |= {end for p in each.part.places if p[2:] for end in (p[:-1], p[1:])}
                else:
                    results.append(each)
            chains = self.cut(sorted(shorter)) if shorter else []
        return results

    def cut(self, places: Sequence[Place] = ()) -> list[Part]:
        request = Request(self.checker.setup, Service.parts, self.case, places)
        return list(self.pool.submit(Sandbox.call, request).result())

    def checked(self, parts: Sequence[Part]) -> list[_Result]:
        futures = [self.pool.submit(self._check, part) for part in parts]
        said = time.monotonic()
        for done, _ in enumerate(as_completed(futures), 1):
            if time.monotonic() - said >= _PROGRESS_EVERY_S:
                said = time.monotonic()
                what = "chains" if parts[0].places[0][1:] else "kinds of node"
                note(f"{self.name}: {done} of {len(parts)} {what} checked")
        return [_Result(part, each.result()) for part, each in zip(parts, futures, strict=True)]

    def _check(self, sandbox: Sandbox, part: Part) -> Checked:
        """The worst of its cases."""
        judged = [_judged_closely(sandbox, case, self.checker.setup) for case in part.cases]
        if not judged:
            return Checked(_NO_MODEL)
        case, outcome = min(judged, key=lambda j: (not j[1].symptom, j[1].verdict == "pass"))
        if sizes_of(case.inputs) and _does_not_compile(outcome):
            # The model may tell TVM more of the symbols than a part can.
            whole = self.whole.result()
            is_own = not part.has_new_symbols and _does_not_compile(whole)
            if not (is_own or whole.shows(outcome.symptom) or str(whole) == str(outcome)):
                return Checked(Outcome(verdict="inconclusive", message=f"{_NOT_ALONE} ({outcome})"))
        return self.checker.explain(sandbox, case, outcome)


def _judged_closely(sandbox: Sandbox, case: Case, setup: Setup) -> tuple[Case, Outcome]:
    """A long sum whose bound is too wide has a narrow one once most of its terms are zero."""
    outcome = sandbox.judge(case, setup)
    if outcome.verdict != "inconclusive" or _ROUNDING not in outcome.message:
        return case, outcome
    sparse = case.but(inputs=tuple(map(_thinned, case.inputs)))
    again = sandbox.judge(sparse, setup)
    return (sparse, again) if again.verdict in ("pass", "finding") else (case, outcome)


def _thinned(tensor: Input) -> Input:
    if tensor.constant or not dtypes.is_float(tensor.dtype):
        return tensor
    array, random = tensor.array(), np.random.RandomState(0)
    kept = np.where(random.random(array.shape) < _SHARE_KEPT, array, np.zeros_like(array))
    return tensor.but(data=spell_out(kept))


def _is_final(whole: Outcome) -> bool:
    """A sample shows little of the earlier kernels, and a dry run may not reach the later ones."""
    return whole.verdict == "pass" and not whole.is_sampled and UNCHECKED not in whole.message


def _does_not_compile(outcome: Outcome) -> bool:
    is_early = outcome.symptom is not None and not outcome.symptom.needs_a_device
    return is_early or outcome.verdict == "unsupported"


def _is_explained(whole: Outcome, results: Sequence[_Result]) -> bool:
    """A wrong value can come out at the end in any form, but an error keeps its message."""
    symptom, failures = whole.symptom, [each.outcome for each in results if each.checked.found]
    is_vague = symptom is None or (symptom.silent and symptom.kind != "launch")
    is_vague |= symptom is not None and symptom.stage == "compare"
    return whole.verdict != "harness-error" and any(is_vague or f.shows(symptom) for f in failures)


def _distinct_bugs(results: Sequence[_Result]) -> dict[str, Checked]:
    bugs: dict[str, Checked] = {}
    for part, each in sorted(results, key=lambda result: result.part.places[0]):
        if each.found or each.outcome.verdict == "harness-error":
            first = bugs.setdefault(key := _bug(each), each)
            bugs[key] = first._replace(nodes=[*first.nodes, *part.names])
    return bugs


def _bug(checked: Checked) -> str:
    finding = checked.found[0].finding if checked.found else None
    return (finding.known_as or finding.signature) if finding else checked.outcome.message


def _of_all_parts(whole: Outcome, results: Sequence[_Result]) -> tuple[Outcome, list[str]]:
    """Where the whole has no verdict and no part has a bug. With the parts that have none."""
    if open_ := [each for each in results if each.outcome.verdict != "pass"]:
        verdict = "unsupported" if whole.verdict == "unsupported" else "inconclusive"
        open_.sort(key=lambda each: each.outcome.verdict != verdict)
        said = [f"at {each.part.names[0]}: {each.outcome.message.strip()}" for each in open_]
        passed = f"{len(results) - len(open_)} of {counted(len(results), 'part')} pass"
        names = [name for each in open_ for name in each.part.names]
        return whole.but(verdict=verdict, message="\n".join([*said, passed])), names
    # Only its size may have kept it from a verdict, and not a doubt of what it means.
    if not results or not (whole.verdict == "pass" or re.search(_TOO_LARGE, whole.message)):
        return whole, []
    outcomes = [each.outcome for each in results]
    sampled = sum(each.is_sampled for each in outcomes)
    message = f"its {counted(len(results), 'distinct part')} pass"
    message += f", {sampled} of them on a sample of their blocks" * bool(sampled)
    of_whole = (
        "passes on a sample" if whole.verdict == "pass" else f"has no verdict ({whole.message})"
    )
    passed_all = Outcome(
        verdict="pass",
        message=f"{message}; the whole {of_whole}",
        judged_by=tuple(dict.fromkeys(by for each in outcomes for by in each.judged_by)),
        compared=sum(each.compared for each in outcomes),
        checks=() if any(each.compared for each in outcomes) else outcomes[0].checks,
        is_sampled=bool(sampled),
    )
    return passed_all, []
