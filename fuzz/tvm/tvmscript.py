"""A user's TVMScript file as a case: finds its program and makes inputs from the signature."""

from typing import Any

import tvm
from pydantic import ValidationError
from tvm import relax, tirx

from fuzz.tvm.execution import case_namespace, execute
from generators import dtypes
from generators.case import Case
from generators.inputs import MADE_EXTENT, Fill, Input
from generators.programs.script import LOAD_SCRIPT, Script
from triage.classify.tracebacks import CASE_FILE, Raised
from triage.errors import BadInput, first_problem


def case_from_script(name: str, text: str) -> Case:
    namespace = case_namespace()
    execute(LOAD_SCRIPT, f"{CASE_FILE} define", namespace)
    try:
        defined = namespace["load_script"](text)
    except (Exception, SystemExit) as error:
        raised = Raised.of(error)
        why = raised.message.partition("\n")[0].rstrip(".")
        raise BadInput(
            f"{name} raised {raised.type} while it was loaded: {why}. "
            "It must be in this TVM's TVMScript, where blocks are `T.sblock` in a "
            "`@T.prim_func(s_tir=True)`, and only define its program: put the rest under "
            '`if __name__ == "__main__":`.'
        ) from None
    modules = [key for key, value in defined.items() if isinstance(value, tvm.IRModule)]
    functions = [key for key, value in defined.items() if isinstance(value, tirx.PrimFunc)]
    if not modules and not functions:
        raise BadInput(f"{name} defines no IRModule or PrimFunc at its top level.")
    variable = (modules or functions)[0]
    function = _entry(name, defined[variable]) if modules else "main"
    main = namespace["as_module"](defined[variable], function)["main"]
    try:
        inputs = tuple(_input(name, main, index) for index in range(len(main.params)))
    except ValidationError as error:
        raise BadInput(f"{name}: cannot make an input: {first_problem(error)}") from None
    in_place = isinstance(main, tirx.PrimFunc)
    program = Script(text=text, variable=variable, function=function, in_place=in_place)
    return Case(program=program, inputs=inputs)


def _entry(name: str, module: Any) -> str:
    functions = {var.name_hint: body for var, body in module.functions_items()}
    graphs = [key for key, body in functions.items() if isinstance(body, relax.Function)]
    candidates = ["main"] if "main" in functions else graphs or list(functions)
    if len(candidates) != 1:
        raise BadInput(f"{name}: name the function to run `main` (it has: {', '.join(functions)}).")
    return str(candidates[0])


def _input(name: str, function: Any, index: int) -> Input:
    parameter = function.params[index]
    # Releases keep a parameter's shape and dtype in different places.
    holders = [
        dict(getattr(function, "buffer_map", {})).get(parameter),
        getattr(parameter, "struct_info", None),
        getattr(parameter, "ty", None),
    ]
    tensor = next((h for h in holders if getattr(h, "shape", None) is not None), None)
    if tensor is None:
        raise BadInput(
            f"{name}: parameter {parameter} is not a tensor with a shape to make it from."
        )
    dtype = str(tensor.dtype)
    # Integers may be indices or divisors, and 1 is the likeliest to suit both.
    is_integer = dtype in dtypes.INTEGERS
    data = Fill(mode="ones") if is_integer else Fill(mode="real", seed=index)
    shape = tuple(_extent(extent) for extent in getattr(tensor.shape, "values", tensor.shape))
    return Input(name=f"argument{index}", shape=shape, dtype=dtype, data=data)


def _extent(extent: Any) -> int:
    """Its value with every symbol at one size."""
    symbols = tirx.analysis.undefined_vars(extent)
    analyzer = (getattr(tvm, "arith", None) or tvm.sym).Analyzer()
    for symbol in symbols:
        analyzer.bind(
            symbol, tirx.const(MADE_EXTENT, str(getattr(symbol, "dtype", None) or symbol.ty))
        )
    return int(analyzer.simplify(extent))
