"""Integer expressions in TVMScript, with bounds that keep every step from overflowing."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from generators.ops.draw import Choices

_SMALL = (1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 12, 16, 32)
_LARGE = (255, 1024, 65536, 2**20 + 1, 2**28, 2**30, 2**31 - 64)
_COMPARISONS = ("<", "<", "<=", ">", ">=", "==", "!=")


class Term(NamedTuple):
    text: str
    low: int
    high: int


def _by_corners(text: str, function: Callable[[int, int], int], a: Term, b: Term) -> Term:
    """For an operation that is monotonic in each operand."""
    corners = [function(*each) for each in itertools.product(a[1:], b[1:])]
    return Term(text.format(a.text, b.text), min(corners), max(corners))


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


class Expressions:
    def __init__(
        self, choices: Choices, dtype: str = "int32", *, may_be_large: bool = True
    ) -> None:
        self.choices, self.dtype = choices, dtype
        self.limit = 2 ** (int(dtype.removeprefix("int")) - 1) - 1
        self.constants = _SMALL + _LARGE * choices.chance(0.25 * may_be_large)
        # Without negatives no variable cancels out of a sum.
        self.has_truncation = True
        # Makes a leaf other than a variable or a constant, such as a load.
        self.leaf: Callable[[Sequence[Term]], Term | None] = lambda variables: None

    def constant(self, negative: float = 0.15) -> Term:
        value = self.choices.pick(self.constants)
        value *= -1 if self.choices.chance(negative) else 1
        return Term(f"({value})" if value < 0 else str(value), value, value)

    def term(self, variables: Sequence[Term], depth: int) -> Term:
        """It always has a variable in it, so that Python computes none of it."""
        if depth <= 0:
            return self.leaf(variables) or self.choices.pick(variables)
        first = self.term(variables, depth - 1)
        grown = self.choices.weighted(_FORMS)(self, first, variables, depth - 1)
        return grown if -self.limit <= grown.low and grown.high <= self.limit else first

    def condition(self, variables: Sequence[Term], depth: int) -> str:
        pick, left = self.choices.pick, self.term(variables, depth)
        # A threshold within the range is what keeps both branches alive.
        threshold = left.low + (left.high - left.low) * self.choices.between(0, 8) // 8
        right = self.term(variables, depth - 1).text if self.choices.chance(0.3) else threshold
        text = f"{left.text} {pick(_COMPARISONS)} {right}"
        if depth and self.choices.chance(0.3):
            other = self.condition(variables, depth - 1)
            return pick((f"T.And({text}, {other})", f"T.Or({text}, {other})", f"T.Not({text})"))
        return text

    def below(self, term: Term, extent: int) -> str:
        """The term, brought into the range of an index."""
        if term.low >= 0 and term.high < extent:
            return term.text
        return self.choices.pick(
            (f"{term.text} % {extent}", f"T.min(T.max({term.text}, 0), {extent - 1})")
        )

    def _operand(self, variables: Sequence[Term], depth: int) -> Term:
        is_constant = self.choices.chance(0.35)
        return (
            self.constant() if is_constant else self.term(variables, self.choices.between(0, depth))
        )

    def _divisor(self, variables: Sequence[Term]) -> Term:
        positive = [each for each in variables if each.low > 0]
        is_variable = positive and self.choices.chance(0.2)
        return self.choices.pick(positive) if is_variable else self.constant(negative=0.06)

    def _sum(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        form = self.choices.pick(
            (("({} + {})", operator.add),) * 2 + (("({} - {})", operator.sub),)
        )
        b = self._operand(variables, depth)
        return _by_corners(*form, *((b, a) if self.choices.chance(0.2) else (a, b)))

    def _product(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        b = self.choices.pick(variables) if self.choices.chance(0.15) else self.constant()
        return _by_corners("({} * {})", operator.mul, a, b)

    def _quotient(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        if self.choices.chance(0.2):
            return _by_corners("T.truncdiv({}, {})", _truncated, a, self._divisor(variables))
        return _by_corners("({} // {})", operator.floordiv, a, self._divisor(variables))

    def _remainder(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        b = self._divisor(variables)
        most = max(abs(b.low), abs(b.high)) - 1
        if self.choices.chance(0.2 * self.has_truncation):
            return Term(f"T.truncmod({a.text}, {b.text})", -most * (a.low < 0), most)
        return Term(f"({a.text} % {b.text})", -most * (b.low < 0), most * (b.low > 0))

    def _extreme(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        form = self.choices.pick((("T.min({}, {})", min), ("T.max({}, {})", max)))
        return _by_corners(*form, a, self._operand(variables, depth))

    def _selection(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        name, b = self.choices.pick(("Select", "if_then_else")), self.term(variables, depth // 2)
        text = f"T.{name}({self.condition(variables, depth // 2)}, {a.text}, {b.text})"
        return Term(text, min(a.low, b.low), max(a.high, b.high))

    def _shift(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        count = self.choices.between(1, 4)
        if a.low >= 0 and self.choices.flag():
            return Term(f"({a.text} << {count})", a.low << count, a.high << count)
        return Term(f"({a.text} >> {count})", a.low >> count, a.high >> count)

    def _bits(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        if self.choices.chance(0.4):
            mask = 2 ** self.choices.between(1, 4) - 1
            return Term(f"({a.text} & {mask})", 0, mask)
        b = self._operand(variables, depth)
        most = 2 ** max(each.bit_length() for each in (*a[1:], *b[1:]))
        least = -most * (min(a.low, b.low) < 0)
        return Term(f"({a.text} {self.choices.pick('&|^')} {b.text})", least, most - 1)

    def _unary(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        if self.choices.flag():
            return Term(f"(~{a.text})", ~a.high, ~a.low)
        return Term(f"T.abs({a.text})", max(a.low, -a.high, 0), max(-a.low, a.high))

    def _through_a_cast(self, a: Term, variables: Sequence[Term], depth: int) -> Term:
        ranges = {"int64": 2**62, "int16": 2**15, "int8": 2**7, "float32": 2**24}
        holding = [name for name, most in ranges.items() if -most <= a.low and a.high < most]
        between = self.choices.pick([*holding, self.dtype])
        return a._replace(text=f'T.Cast("{self.dtype}", T.Cast("{between}", {a.text}))')


_FORMS = {
    Expressions._sum: 9,
    Expressions._product: 5,
    Expressions._quotient: 5,
    Expressions._remainder: 5,
    Expressions._extreme: 3,
    Expressions._selection: 1,
    Expressions._shift: 1,
    Expressions._bits: 2,
    Expressions._unary: 1,
    Expressions._through_a_cast: 1,
}
