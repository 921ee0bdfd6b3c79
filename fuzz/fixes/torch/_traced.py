"""Reads a node of `from_fx` as the ATen call that it makes. The two importers share converters."""

import sys
from types import SimpleNamespace
from typing import Any

from tvm import relax, tirx

# For a symbolic extent, which is read from Relax and never from here.
_ANY_EXTENT = 8


def as_exported(importer: Any, node: Any) -> tuple[Any, Any] | None:
    """An importer of exported programs that writes into this one's function, and its node."""
    known = vars(importer).setdefault("_exported_nodes", {})
    if node.name not in known:
        known[node.name] = _exported(importer, node) if hasattr(node, "op") else None
    return known[node.name]  # type: ignore[no-any-return]


def _exported(importer: Any, node: Any) -> tuple[Any, Any] | None:
    from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

    torch, calls, stand_ins = sys.modules["torch"], list[Any](), dict[int, Any]()
    if "_twin" not in vars(importer):
        importer._twin = ExportedProgramImporter()
        importer._twin.block_builder, importer._twin.env = importer.block_builder, importer.env

    def sample(operand: Any) -> Any:
        value = importer.env[operand]
        shape = [int(n) if isinstance(n, tirx.IntImm) else _ANY_EXTENT for n in value.ty.shape]
        tensor = torch.empty(shape, dtype=getattr(torch, str(value.ty.dtype)), device="meta")
        stand_in = stand_ins[id(tensor)] = torch.fx.Graph().placeholder(operand.name)
        stand_in.meta["val"], importer.env[stand_in] = tensor, value
        return tensor

    class Recorder(torch.utils._python_dispatch.TorchDispatchMode):  # type: ignore[misc,name-defined]
        def __torch_dispatch__(self, target: Any, _: Any, args: Any, kwargs: Any = None) -> Any:
            calls.append((target, args, kwargs or {}))
            return target(*args, **kwargs or {})

    operands = [importer.env[each] for each in node.all_input_nodes]
    if not all(isinstance(getattr(each, "ty", None), relax.TensorType) for each in operands):
        return None
    run = {
        "call_method": lambda first, *rest, **given: getattr(first, node.target)(*rest, **given),
        "call_module": importer.named_modules.get(node.target),
    }.get(node.op, node.target)
    try:
        # In this mode a composite operator arrives whole, as it does in an export.
        with torch.inference_mode():
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), sample)
            with Recorder():
                result = run(*args, **kwargs)
        [(target, *given)] = calls
        args, kwargs = torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda tensor: stand_ins[id(tensor)], given
        )
    except Exception:  # It makes several calls, needs real values, or has weights of its own.
        return None
    if target.__name__ not in importer._twin.convert_map:
        return None
    fields = {"name": node.name, "users": node.users, "meta": {"val": result}}
    return importer._twin, SimpleNamespace(target=target, args=args, kwargs=kwargs, **fields)
