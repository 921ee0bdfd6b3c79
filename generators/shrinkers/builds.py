"""Candidates that are built and run in a plainer way."""

import itertools
from collections.abc import Iterator

from generators.build import Build, Pipeline
from generators.case import Case, Shrinker
from generators.inputs import Input


def run_once(case: Case) -> Iterator[Case]:
    if case.reruns:
        yield case.but(reruns=())
    for sizes in case.reruns:
        inputs = tuple(
            Input.of(t.name, t.resized(sizes), constant=t.constant, symbols=t.symbols)
            for t in case.inputs
        )
        yield case.but(inputs=inputs, reruns=())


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


def use_pipeline(*preferred: Pipeline) -> Shrinker:
    def use_a_preferred_pipeline(case: Case) -> Iterator[Case]:
        for pipeline in itertools.takewhile(case.build.pipeline.__ne__, preferred):
            yield case.built_with(pipeline=pipeline)

    return use_a_preferred_pipeline


OPTIONS = (run_once, use_default_options)
