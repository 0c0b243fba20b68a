"""Rejects the names that a derivation may use as operators, which would otherwise be checked as scalar factors."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from quizlab.expression.equations import is_equation
from quizlab.expression.traversal import get_free_symbols, has_probability, substitute_subtrees
from quizlab.expression.tree import ONE, Add, Divide, Moment, Multiply, Negate, Node, Number, Power, Symbol, walk_tree
from quizlab.messages import Message
from quizlab.notation.derivations.steps import Step, UnreadableLine
from quizlab.notation.errors import ReadError
from quizlab.notation.lexer.name_scope import NameScope
from quizlab.notation.names import split_words
from quizlab.notation.printer import to_text

# The letters that conventionally denote a function or an operator.
_OPERATOR_NAMES = frozenset(
    split_words("f g h o D E F G H O P T V sigma Gamma Delta delta phi Phi psi Psi Theta Omega")
)
# The letters that conventionally denote a factor, whatever follows them.
_FACTOR_NAMES = frozenset(split_words("a b c k m n w x y z A B C W X alpha beta gamma eta lambda mu epsilon theta"))


def reject_operator_products(
    steps: Sequence[Step | UnreadableLine], given: Sequence[Node], declared_scope: NameScope
) -> list[Step | UnreadableLine]:
    """Return `steps` with each step such as `D(xy) = x D y` or `f(2) = 2f` replaced by an `UnreadableLine`.

    A name before a bracket is a factor if it is in `declared_scope`, or has been used as a value in `given` or in an
    earlier step.
    """
    value_names = {*declared_scope.names, *_FACTOR_NAMES}.union(*map(_collect_value_names, given))
    trees = [step.tree for step in steps if isinstance(step, Step)]
    # g and h are as often a gradient and an increment, so any step may show that they multiply a sum.
    coefficient_names = {name for tree in trees for name in _collect_value_names(tree) if name in ("g", "h")}
    # In a probabilistic text, a capital letter is a random variable.
    is_probabilistic = has_probability(*trees)
    results: list[Step | UnreadableLine] = []
    for step in steps:
        if isinstance(step, Step) and (name := _find_operator(step.tree, value_names, coefficient_names)):
            error = ReadError(Message("steps.unclear_operator", name=to_text(name)), step.span)
            results.append(UnreadableLine(step.line, error))
        elif (
            isinstance(step, Step)
            and not is_probabilistic
            and (name := _find_extracted_variable(step.tree, declared_scope))
        ):
            error = ReadError(Message("steps.unclear_random", name=to_text(name)), step.span)
            results.append(UnreadableLine(step.line, error))
        else:
            results.append(step)
            value_names |= _collect_value_names(step.tree) if isinstance(step, Step) else set()
    return results


def _find_operator(tree: Node, value_names: set[str], coefficient_names: set[str]) -> Symbol | None:
    """Return a name of `tree` that is written like an operator on a bracket, and is not among `value_names`."""
    for name, prefix, operand in _iter_prefixed_operands(tree):
        is_attached = prefix.span[1] == operand.span[0] or name.name in ("D", "E", "P", "f")
        if name.name in value_names or not is_attached or not _is_bracketed(operand) or name in walk_tree(operand):
            continue
        # A factor needs brackets only around a sum or a negation. `P(1 + r)` and `g(a + b) = ag + bg` are products.
        if not isinstance(operand, (Add, Negate)):
            return name
        starts_with_one = isinstance(operand, Add) and operand.terms[0] == ONE
        if name.name in _OPERATOR_NAMES - coefficient_names and not starts_with_one:
            return name
    return None


def _find_extracted_variable(tree: Node, declared_scope: NameScope) -> Symbol | None:
    """Return an undeclared X, Y or Z that `tree` moves out of a moment, as `E[XY] = X E[Y]` does."""
    if not is_equation(tree):
        return None
    for side, other_side in (tree.operands, tree.operands[::-1]):
        if isinstance(side, Moment):
            moments: list[Node] = [node for node in walk_tree(other_side) if isinstance(node, Moment)]
            outside = get_free_symbols(substitute_subtrees(other_side, dict.fromkeys(moments, ONE)))
            for symbol in get_free_symbols(side):
                if symbol.name in ("X", "Y", "Z") and symbol.name not in declared_scope.names and symbol in outside:
                    return symbol
    return None


def _is_bracketed(factor: Node) -> bool:
    if isinstance(factor, Power):
        return factor.span[0] < factor.base.span[0]
    return isinstance(factor, (Add, Multiply, Negate, Divide, Number))


def _collect_value_names(tree: Node) -> set[str]:
    """Return the names that occur in `tree` other than as an operator name before an operand."""
    prefixes = {id(name) for name, _, _ in _iter_prefixed_operands(tree) if name.name in _OPERATOR_NAMES}
    return {node.name for node in walk_tree(tree) if isinstance(node, Symbol) and id(node) not in prefixes}


def _iter_prefixed_operands(tree: Node) -> Iterator[tuple[Symbol, Node, Node]]:
    """Yield each name in `tree` that is directly followed by a factor, as (name, prefix, factor).

    The prefix is the node that ends before the factor: `D²` in `D²(xy)`, and `r` in `Pr(A + B)`.
    """
    pairs = list(iter_juxtapositions(tree))
    previous_factors = {id(right): left for left, right in pairs}
    for left, right in pairs:
        name = left.base if isinstance(left, Power) and left.base == Symbol("D") else left
        if left == Symbol("r") and previous_factors.get(id(left)) == Symbol("P"):
            name = previous_factors[id(left)]
        if isinstance(name, Symbol) and (not name.indices or name.name == "D"):
            yield name, left, right


def iter_juxtapositions(tree: Node) -> Iterator[tuple[Node, Node]]:
    """Yield each pair of adjacent factors in `tree` that have no operator between them."""
    for product in walk_tree(tree):
        if isinstance(product, Multiply):
            operators = product.operators or ("",) * (len(product.factors) - 1)
            yield from (
                pair for pair, operator in zip(pairwise(product.factors), operators, strict=True) if not operator
            )
