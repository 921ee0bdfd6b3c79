"""Loads a file that `torch.export.save` wrote. That can run code, so it is for a sandbox alone."""

import logging
import re
from typing import Any

import torch
from torch.utils import _pytree


def load(path: str) -> Any:
    """Raises whatever PyTorch does."""
    try:
        return _decomposable(_load(path))
    except NotImplementedError as error:
        if not (missing := re.match(r"Deserializing (\S+) in pytree", str(error))):
            raise
    _stand_in_for(missing[1])
    return load(path)


def _load(path: str) -> Any:
    """PyTorch only logs the cause of a failure, and then tries an older format."""
    causes, log = list[BaseException](), logging.getLogger("torch.export")

    def keep(record: logging.LogRecord) -> bool:
        causes.extend(filter(None, record.exc_info[1:2] if record.exc_info else ()))
        return False

    log.addFilter(keep)
    try:
        # As a file, since it takes a path only if that ends in .pt2.
        with open(path, "rb") as file:  # noqa: PTH123
            return torch.export.load(file)
    except Exception as error:
        raise (causes[0] if causes else error) from None
    finally:
        log.removeFilter(keep)


def _decomposable(program: Any) -> Any:
    """Loading lists a derived dimension, such as 2*n, as a symbol, which decomposing refuses."""
    if shapes := torch.export.exported_program._get_shape_env(program.graph_module):
        for extent in [each for each in shapes.var_to_range if not each.is_Symbol]:
            del shapes.var_to_range[extent]
    return program


def _stand_in_for(name: str) -> None:
    """A library's own container, such as a model's output class. Only its leaves matter to TVM."""

    class Container:
        def __init__(self, leaves: Any, context: Any) -> None:
            self.leaves, self.context = [*leaves], context

    _pytree.register_pytree_node(
        Container,
        lambda each: (each.leaves, each.context),
        Container,
        serialized_type_name=name,
        flatten_with_keys_fn=lambda each: (
            [(_pytree.SequenceKey(n), leaf) for n, leaf in enumerate(each.leaves)],
            each.context,
        ),
    )
