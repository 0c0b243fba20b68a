"""The bounds that an equation states if its right side is rounded, as in `H = 0.971`."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from quizlab.expression.builders import make_call, make_comparison, make_difference, make_number, make_sum
from quizlab.expression.equations import is_equation
from quizlab.expression.traversal import iter_comparisons, substitute_subtrees
from quizlab.expression.tree import (
    Comparison,
    Divide,
    Logic,
    Multiply,
    Negate,
    Node,
    Number,
    Power,
    map_children,
    walk_tree,
)

# In units of the last digit. Truncation and rounded intermediate values give the larger error.
_ROUNDING_ERROR, _TRUNCATION_ERROR = Fraction(1, 2), Fraction(99, 100)


@dataclass(frozen=True)
class RoundingBound:
    condition: Node
    # Whether the equation is correct if `condition` holds. Otherwise it may be a slip that is close to the true value.
    is_sufficient: bool


def iter_rounding_bounds(claim: Node, decimals: Collection[Decimal]) -> Iterator[RoundingBound]:
    """Yield the bounds that `claim` may state, from the tightest. `decimals` are its literals as written.

    A bound is sufficient only if each rounded value is a lone decimal that is precise enough to be no slip: 0.33 and
    1.41 are, but 0.3 and the 1.2 of `1.1² = 1.2` are not.
    """
    equations = list(iter_comparisons(claim))
    if not equations or not all(map(is_equation, equations)):
        return
    literals: dict[Node, Decimal] = {Number(Fraction(decimal)): decimal for decimal in decimals}
    rounded = {
        node: literals[node]
        for left, right in (equation.operands for equation in equations)
        for node in walk_tree(right)
        if node in literals and node not in walk_tree(left)
        if _get_mantissa(right) == node or _count_digits(literals[node]) > 1
    }
    if not rounded:
        return
    is_literal = all(isinstance(_get_mantissa(equation.operands[1]), Number) for equation in equations)
    is_precise = all(_count_digits(item) > 2 or (_count_digits(item) == 2 and item < 1) for item in rounded.values())
    if is_literal and is_precise:
        yield RoundingBound(_build_bound(claim, rounded, _ROUNDING_ERROR, "<"), is_sufficient=True)
        yield RoundingBound(_build_bound(claim, rounded, _TRUNCATION_ERROR, "<="), is_sufficient=False)
    else:
        yield RoundingBound(_build_bound(claim, rounded, _ROUNDING_ERROR, "<="), is_sufficient=False)


def _count_digits(decimal: Decimal) -> int:
    return len(decimal.as_tuple().digits)


def _get_mantissa(node: Node) -> Node:
    """Return `node` without a sign, a percent sign or a power of ten."""
    match node:
        case (
            Negate(inner)
            | Divide(inner, Number(100))
            | Multiply((inner, Power(Number(10), Number() | Negate(Number()))))
        ):
            return _get_mantissa(inner)
    return node


def _build_bound(claim: Node, rounded: dict[Node, Decimal], unit_count: Fraction, operator: Comparison) -> Node:
    """Return `claim` with each equation relaxed by the effect of an error of `unit_count` last digits in `rounded`."""
    if isinstance(claim, Logic):
        return map_children(claim, lambda operand: _build_bound(operand, rounded, unit_count, operator))
    left, right = next(iter_comparisons(claim)).operands
    errors = []
    for literal, decimal in rounded.items():
        shifted = Fraction(decimal) + unit_count * Fraction(10) ** int(decimal.as_tuple().exponent)
        if literal in walk_tree(right):
            errors.append(
                make_call("abs", make_difference(substitute_subtrees(right, {literal: make_number(shifted)}), right))
            )
    return (
        make_comparison(make_call("abs", make_difference(left, right)), operator, make_sum(*errors))
        if errors
        else claim
    )
