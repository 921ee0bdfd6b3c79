"""Judges what a script's process got, in a worker whose TVM the script has not changed."""

import contextlib
from collections.abc import Sequence

from fuzz.sandbox.messages import Call
from fuzz.sandbox.trial import Trial
from fuzz.tvm.execution import execute, namespace_for
from generators import emit
from oracles.outcome import Outcome
from triage.classify.silent import from_judgements
from triage.classify.symptoms import from_our_error
from triage.classify.tracebacks import CASE_FILE


class Afterwards(Trial):
    """A trial that only compares. Its calls are of one program, which it parses once."""

    def judged(self, calls: Sequence[Call]) -> list[Call]:
        self.on_stage("compare")
        self.namespace = namespace_for(self.case)
        # It may use an operator that only the script has registered.
        with contextlib.suppress(Exception):
            execute(emit.stages(self.case).define, f"{CASE_FILE} define", self.namespace)
        self._keep_module()
        judged = []
        for call in calls:
            self.case = call.case
            try:
                judged += self._judged(call)
            except Exception as error:
                judged.append(call._replace(got=from_our_error(error)))
        return judged

    def _judged(self, call: Call) -> list[Call]:
        case, outcome = call.case, call.got
        [feed] = case.feeds()
        if not isinstance(outcome, Outcome):
            has_values = any(output.size for output in outcome)
            judgement = self.oracle.judge(case, feed, outcome, self._aids())
            checks = () if has_values else ("shapes", "dtypes", *call.checks)
            outcome = from_judgements([judgement], checks)
        if outcome.verdict == "pass" or not case.inputs:
            return [call._replace(got=outcome)]
        if call.is_guess and not outcome.mismatch and isinstance(self._run_on_llvm(feed), str):
            return []
        if outcome.symptom:
            case = case.edited(is_sound=not isinstance(self._interpret(feed), Exception))
        return [call._replace(case=case, got=outcome)]
