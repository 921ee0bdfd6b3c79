"""How a row's Relax call becomes text, with no TVM at hand."""

from typing import Any


class Expression:
    """Stands in for `R` or a variable, and spells out whatever is done to it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __getattr__(self, name: str) -> "Expression":
        return Expression(f"{self}.{name}")

    def __getitem__(self, index: int) -> "Expression":
        return Expression(f"{self}[{index!r}]")

    def __call__(self, *arguments: Any, **keywords: Any) -> "Expression":
        spelled = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())]
        return Expression(f"{self}({', '.join(spelled)})")
