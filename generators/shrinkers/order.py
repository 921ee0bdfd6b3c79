"""Which of two cases is simpler. Reduction takes only steps down this order, and so it ends."""

import math
import re

from generators.build import Build
from generators.case import NUMBER, Case
from generators.shrinkers.tensors import intricacy

# What most other operators can be replaced by, the plainest first.
PLAIN_OPERATORS = ("negative", "add", "sum")
_USUAL = Build()


def sort_key(case: Case) -> tuple[float, ...]:
    program, build, operators = case.program, case.build, case.program.operators()
    text = program.model_dump_json(exclude_defaults=True)
    numbers = [abs(float(each)) for each in re.findall(NUMBER, text)]
    names = [re.sub(r"\W.*", "", each) for each in operators]
    unusual = sum(value != getattr(_USUAL, name) for name, value in build)
    return (
        len(operators),
        len(case.reruns) + len(case.refills) + len(case.dry_runs),
        unusual + len(build.attributes) + len(build.config),
        sum((*PLAIN_OPERATORS, name).index(name) for name in names),
        # An extent of 0 is a feature, not a size.
        sum(tensor.shape.count(0) for tensor in case.inputs),
        program.size(),
        *map(sum, zip((0,) * 5, *map(intricacy, case.inputs), strict=True)),
        sum(each if each in (0, 1) else math.log2(4 + each) for each in numbers)
        + text.count("true"),
    )
