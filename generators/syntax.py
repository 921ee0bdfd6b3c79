"""Parsing Python from any thread."""

import ast
import threading

# In Python 3.11.7, two threads in `ast.parse` can raise a SystemError (CPython's issue 106905).
_PARSING = threading.Lock()


def parse(source: str) -> ast.Module:
    with _PARSING:
        return ast.parse(source)


def expression(source: str) -> ast.expr:
    with _PARSING:
        return ast.parse(source, mode="eval").body
