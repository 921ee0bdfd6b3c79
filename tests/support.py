"""Small cases and setups."""

import json
from pathlib import Path

import numpy as np
import onnx

from generators.build import Build
from generators.case import Case
from generators.families import draw_case
from generators.inputs import Fill, Input
from generators.programs.graph import Graph
from generators.programs.graph.nodes import Node
from generators.programs.recipes import FromRecipe
from oracles.outcome import Outcome, Patch, Setup

ROOT = Path(__file__).parents[1]
# Most tests take the quick route. Those of the commands and of the routes take TVM's own too.
STOCK = Setup(fixes=False, quick=True)
QUICK = Setup(quick=True)
PASSES = Outcome(verdict="pass", judged_by=("numpy",), compared=1, tvm="1")


def tensor(values, dtype="float32", name="x"):
    """From a list of values, or from a tuple for its shape."""
    if isinstance(values, tuple):
        return Input(name=name, shape=values, dtype=dtype, data=Fill(mode="real", seed=1))
    return Input.of(name, np.array(values, dtype))


def graph(inputs, *nodes, **build):
    """The last node's results are the outputs."""
    program = Graph(nodes=nodes, outputs=nodes[-1].results)
    return Case(program=program, inputs=inputs, build=Build(**build))


def chain(x, *steps, **build):
    """Each step is an operator's name, or that and its attributes."""
    names = [x.name, *(f"v{n}" for n in range(len(steps)))]
    pairs = [(step, {}) if isinstance(step, str) else step for step in steps]
    nodes = tuple(
        Node(op=op, operands=(names[n],), results=(names[n + 1],), attrs=attrs)
        for n, (op, attrs) in enumerate(pairs)
    )
    return Case(program=Graph(nodes=nodes, outputs=(names[-1],)), inputs=(x,), build=Build(**build))


def from_recipe(recipe, **options):
    return FromRecipe(recipe=recipe, options=options).case(Build())


def misjudged(steps):
    """Of an audit. These passes give main other parameters, until the case wraps it."""
    wrapped = "BindParams", "BundleModelParams", "LiftTransformParams"
    return [(step, said) for step, said in steps if said and step not in wrapped]


def shortest(family):
    """Its first cases, with the least data and text first: the interpreter is slow."""
    cases = (draw_case([family], 1, index)[1] for index in range(12))
    return sorted(cases, key=lambda c: len(repr(c)) + sum(20 * t.size for t in c.inputs))


def onnx_model(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> model {text}')


def patched(source):
    return STOCK.but(patches=(Patch(name="test.py", source=source),))


def showing(entry):
    """The setup that it was found with, less its own fix."""
    return entry.found_with.but(without_fixes=(entry.cause.fix,))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]
