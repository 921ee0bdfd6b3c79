"""Checks each program of a script, and then accounts for how the script itself ended."""

from collections.abc import Iterator

from fuzz.checking.checker import Checked, Checker
from fuzz.sandbox.messages import ScriptOrder, ScriptResult
from fuzz.sandbox.pool import Pool
from generators.case import Case
from generators.programs.script import WholeScript
from triage.errors import BadInput


def check_script(
    pool: Pool, checker: Checker, order: ScriptOrder, result: ScriptResult
) -> Iterator[Checked]:
    """Raises `BadInput` for the script's own error, unless a finding may have led to it."""
    futures = [pool.submit(checker.check, each.case) for each in result.programs]
    outcomes, ending = [], result.ending
    for program, future in zip(result.programs, futures, strict=True):
        outcomes.append((checked := future.result()).outcome)
        yield checked._replace(program=program.name)
    has_finding = any(outcome.symptom for outcome in outcomes)
    if result.mistake and not has_finding:
        raise mistake(order, result)
    if ending is None:
        return
    is_own_check = bool(ending.symptom and ending.symptom.kind == "wrong-result")
    is_vague = ending.symptom is None or ending.symptom.silent or is_own_check
    is_said = any(
        outcome.shows(ending.symptom) or str(outcome) == str(ending) for outcome in outcomes
    )
    if not (is_said or (has_finding and is_vague)):
        case = Case(program=WholeScript(text=order.text, checks_itself=is_own_check), inputs=())
        explained = pool.submit(checker.explain, case, ending).result()
        yield explained._replace(program="the script")


def mistake(order: ScriptOrder, result: ScriptResult) -> BadInput:
    return BadInput(f"{order.path}: {result.mistake}.")
