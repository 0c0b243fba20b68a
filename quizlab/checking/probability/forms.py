"""Compares the written forms of two equal probabilistic expressions, to tell whether a derivation reached its goal."""

from collections import Counter
from collections.abc import Iterator

from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.variables import get_stems, get_variable_stem
from quizlab.expression.tree import (
    Apply,
    Call,
    Derivative,
    Expectation,
    Information,
    Integral,
    Moment,
    Node,
    Probability,
    Reduce,
    Symbol,
    iter_children,
)


def has_same_form(first: Node, second: Node, signature: Signature) -> bool:
    """Return whether `first` and `second` have the same operators, functions and probabilities, in any order.

    Sums and integrals are alike, and a subscript or an operand may abbreviate its distribution.
    """
    return _count_features(first, signature) == _count_features(second, signature)


def _count_features(node: Node, signature: Signature) -> tuple[Counter[object], frozenset[object]]:
    features = list(_iter_features(node, signature))
    operators = Counter(feature for feature in features if isinstance(feature, str))
    return operators, frozenset(features)  # type: ignore[return-value]


def _iter_features(node: Node, signature: Signature) -> Iterator[object]:
    children = list(iter_children(node))
    match node:
        case Probability(name, targets, conditions):
            yield get_variable_stem(name), get_stems(targets), get_stems(conditions) - signature.parameter_stems
            return
        case Moment() | Expectation():
            yield node.operator + "|" * bool(getattr(node, "conditions", ()))
            children = list(node.arguments)
        case Information():
            yield node.operator + "|" * bool(node.conditions)
            return
        case Reduce() | Integral():
            yield ("product",) if getattr(node, "operator", "") == "product" else ("sum",)
            children = [node.body]
        case Derivative():
            yield "gradient"
            children = [node.body]
        case Call(function):
            yield (function,)
        case Apply(function):
            yield (function.name,)
            return
        case Symbol():
            return
    for child in children:
        yield from _iter_features(child, signature)
