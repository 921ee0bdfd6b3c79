"""Candidates that are built and run in a plainer way."""

import math
from collections.abc import Iterator

from generators.build import Build
from generators.case import Case

# In elements. A dry run with larger inputs stays one.
_MOST_MADE_REAL = 2**21


def run_once(case: Case) -> Iterator[Case]:
    if case.reruns or case.refills or case.dry_runs:
        yield case.but(reruns=(), refills=(), dry_runs=())
    yield from map(case.refilled, case.refills)
    yield from map(case.at, case.reruns)
    for sizes in case.dry_runs:
        if sum(math.prod(tensor.shape_at(sizes)) for tensor in case.inputs) <= _MOST_MADE_REAL:
            yield case.at(sizes)
        if case.reruns or case.dry_runs[1:]:
            yield case.but(reruns=(), dry_runs=(sizes,))


def use_default_options(case: Case) -> Iterator[Case]:
    """All but the pipeline."""
    build, default = case.build, Build(pipeline=case.build.pipeline)
    changed = [name for name, value in build if value != getattr(default, name)]
    if len(changed) > 1:
        yield case.but(build=default)
    for name in changed:
        yield case.built_with(**{name: getattr(default, name)})
    for name, given in (("attributes", build.attributes), ("config", build.config)):
        for dropped in given:
            yield case.built_with(**{name: {k: v for k, v in given.items() if k != dropped}})


def use_the_default_pipeline(case: Case) -> Iterator[Case]:
    if case.build.pipeline != "default":
        yield case.built_with(pipeline="default")


OPTIONS = (run_once, use_default_options)
