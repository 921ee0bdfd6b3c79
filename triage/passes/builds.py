"""Candidates that are built and run in a plainer way."""

from collections.abc import Iterator

from generators.build import Build
from generators.case import Case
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
    build, default = case.build, Build()
    changed = [name for name, value in build if value != getattr(default, name)]
    if len(changed) > 1:
        yield case.but(build=default)
    for name in changed:
        yield case.but(build=build.but(**{name: getattr(default, name)}))
    for dropped in build.attributes:
        attributes = {key: value for key, value in build.attributes.items() if key != dropped}
        yield case.but(build=build.but(attributes=attributes))


PASSES = (run_once, use_default_options)
