"""The converters, operators and options of passes that TVM has and no family draws, as JSON.

    python -m benchmarks.lacking

It is read from TVM's own tables and from ours, with no run.
"""

import inspect
import json
import re

from tvm import relax, s_tir, tirx

from benchmarks.parts import onnx_converters, relax_operators
from generators.aim import ROUTES
from generators.families import control_flow, relax_passes, tir
from generators.families.onnx.models import operators
from generators.programs.recipes import RECIPES


def pass_options():
    """Of the passes that a family applies by name."""
    calls = [*(each for row in relax_passes.ROWS for each in row.passes), *control_flow.PASSES]
    text = "\n".join([*calls, *tir.PASSES])
    for package, name in {*re.findall(r"(\w+)\.transform\.([A-Z]\w+)", text)}:
        maker = getattr({"relax": relax, "s_tir": s_tir, "tirx": tirx}[package].transform, name)
        for option, parameter in inspect.signature(maker).parameters.items():
            is_drawn = option in relax_passes.OPTIONS.get(name, ())
            is_written = re.search(rf"{name}\(.*\b{option}=", text)
            if parameter.default is not parameter.empty and not (is_drawn or is_written):
                yield f"{name}({option})"


def main():
    drawn = {*ROUTES["op"], *RECIPES}
    lacking = {
        "onnx": onnx_converters() - {name.rpartition(".")[2] for name in operators()},
        "relax": {n[6:] for n in relax_operators() if n.rpartition(".")[2] not in drawn},
        "options": pass_options(),
    }
    print(json.dumps({kind: sorted(names) for kind, names in lacking.items()}, indent=1))


if __name__ == "__main__":
    main()
