"""How a row's Relax call becomes text, with no TVM at hand."""

from typing import Any


class Code:
    """Stands in for `R` or a variable, and spells out whatever is done to it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __getattr__(self, name: str) -> "Code":
        return Code(f"{self}.{name}")

    def __getitem__(self, index: int) -> "Code":
        return Code(f"{self}[{index!r}]")

    def __call__(self, *arguments: Any, **keywords: Any) -> "Code":
        spelled = [*map(repr, arguments), *(f"{key}={value!r}" for key, value in keywords.items())]
        return Code(f"{self}({', '.join(spelled)})")
