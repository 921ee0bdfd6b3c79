"""The text of a `--patch` for each way of planting a bug. Any of them can be loaded together."""


def in_python(module, functions, old, new):
    """Edits the source of TVM's own functions, which keep their identity and file."""
    return f"""
import importlib, inspect, operator

for name in {functions.split()!r}:
    function = operator.attrgetter(name)(importlib.import_module({"tvm." + module!r}))
    function = inspect.unwrap(getattr(function, "__func__", function))
    lines, first = inspect.getsourcelines(function)
    text = "".join(lines)
    assert {old!r} in text, name + " has changed"
    header = "if True:" if text[0] == " " else ""
    text = header + "\\n" * (first - 1) + text.replace({old!r}, {new!r}, 1)
    constants = compile(text, function.__code__.co_filename, "exec").co_consts
    function.__code__ = next(filter(inspect.iscode, constants))
"""


def in_pass(path, code, run="each(original(mod))"):
    """`code` defines `edit(body)`, which `each(mod)` applies to the functions of the pass's level.

    `run` is what the pass now does to `mod`. It keeps its name and its optimisation level, so the
    fault is there exactly when the pass is.
    """
    is_relax = path.startswith("relax.")
    rebuilt = (
        "relax.Function(func.params, body, func.ret_ty, func.is_pure, func.attrs)"
        if is_relax
        else "func.with_body(body)"
    )
    return f"""
import tvm
from tvm import relax, s_tir, tirx
from tvm_ffi import structural_map, structural_walk

def find(root, kind):
    found = []
    structural_walk(root, (kind, found.append), order="post")
    return found

def calls(node, name):
    return isinstance(node, tvm.ir.Call) and getattr(node.op, "name", "").endswith(name)

def with_args(call, args):
    return tvm.ir.Call(call.op, args, call.attrs, call.ty_args, ret_ty=call.ty)
{code}
def each(mod, *context):
    mod = mod.clone()
    for name, func in mod.functions_items():
        if isinstance(func, {"relax.Function" if is_relax else "tirx.PrimFunc"}):
            body = edit(func.body, *context)
            if not body.same_as(func.body):
                mod[name] = {rebuilt}
    return mod

create = {path}

def changed(*arguments, **options):
    original = create(*arguments, **options)
    info = original.info
    return tvm.transform.module_pass(
        lambda mod, _: {run},
        opt_level=info.opt_level,
        name=info.name,
        required=list(info.required),
    )

{path} = changed
"""


def in_cuda(pattern, replacement):
    """Edits the kernels that TVM generates, after any callback that was there before."""
    return f"""
import re, tvm_ffi

earlier = tvm_ffi.get_global_func("tvm_callback_cuda_postproc", allow_missing=True)

@tvm_ffi.register_global_func("tvm_callback_cuda_postproc", override=True)
def edit(code, target):
    code = code if earlier is None else earlier(code, target)
    helpers, marker, kernels = str(code).partition('extern "C" __global__')
    return helpers + marker + re.sub({pattern!r}, {replacement!r}, kernels)
"""
