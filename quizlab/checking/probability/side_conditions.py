"""The conditions under which an accepted probabilistic claim holds."""

from collections.abc import Iterator
from dataclasses import replace

from quizlab.checking.probability import decision_process
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.variables import get_class_number, get_variable_stem, iter_variables
from quizlab.expression.builders import make_comparison, make_sum, to_tree
from quizlab.expression.tree import (
    ONE,
    Apply,
    Call,
    Compare,
    Derivative,
    Divide,
    Expectation,
    Integral,
    Logic,
    Multiply,
    Node,
    Probability,
    Reduce,
    Symbol,
    walk_tree,
)


def list_side_conditions(claim: Node, signature: Signature) -> tuple[Node, ...]:
    conditions = [
        *(make_comparison(factor, ">", 0) for factor in _iter_positive_factors(claim, signature)),
        *_iter_interchanges(claim),
        *iter_exhaustive_values(claim, signature),
        *_iter_process_conventions(claim, signature),
    ]
    return tuple(dict.fromkeys(conditions))


def _iter_positive_factors(claim: Node, signature: Signature) -> Iterator[Node]:
    """Yield the probabilities that `claim` divides by, and the other factors that it takes logarithms of."""
    for node in walk_tree(claim):
        if isinstance(node, Divide):
            yield from (item for item in _iter_factors(node.denominator) if isinstance(item, Probability))
        elif isinstance(node, Call) and node.function == "log":
            factors = _iter_factors(node.arguments[0])
            yield from (
                item for item in factors if isinstance(item, (Apply, Symbol)) and not signature.is_distribution(item)
            )


def _iter_factors(node: Node) -> Iterator[Node]:
    if isinstance(node, (Multiply, Divide)):
        for factor in node.factors if isinstance(node, Multiply) else (node.numerator, node.denominator):
            yield from _iter_factors(factor)
    else:
        yield node


def _iter_interchanges(claim: Node) -> Iterator[Node]:
    """Yield `∇∫ f = ∫ ∇f` if `claim` has a gradient outside or inside an integral or an expectation."""
    for derivative in iter_nodes(Derivative, claim):
        operand = derivative.body
        if isinstance(operand, Integral):
            yield make_comparison(derivative, "=", replace(operand, body=replace(derivative, body=operand.body)))
            return
    derivative_of_mean = next(
        (item for item in iter_nodes(Derivative, *iter_nodes(Integral, claim), *iter_nodes(Expectation, claim))), None
    )
    outer = next((item for item in iter_nodes(Derivative, claim) if any(iter_nodes(Expectation, item))), None)
    if gradient := derivative_of_mean or outer:
        density = next(iter_nodes(Probability, gradient.body), None)
        variable = next(iter_variables(density.targets), None) if density else None
        if density and variable:
            integral = Integral(replace(gradient, body=density), variable)
            yield make_comparison(replace(gradient, body=Integral(density, variable)), "=", integral)


def iter_exhaustive_values(claim: Node, signature: Signature) -> Iterator[Node]:
    """Yield the statement that the values which the text mentions are all the values of their variable."""
    for term in iter_nodes(Probability, claim):
        for symbol in iter_variables((*term.targets, *term.conditions)):
            stem, values = (
                get_variable_stem(symbol),
                signature.domains.closed_domains.get(signature.domains.get_domain(symbol)),
            )
            if values and stem in signature.domains.class_stems and get_class_number(symbol) is not None:
                classes = [Probability(Symbol("P"), (replace(symbol, indices=(to_tree(value),)),)) for value in values]
                yield make_comparison(make_sum(*classes), "=", 1)
            elif values and stem not in signature.domains.event_stems | signature.domains.class_stems:
                yield Logic("or", tuple(make_comparison(symbol, "=", value) for value in values))
    for total in iter_nodes(Reduce, claim):
        for symbol in iter_nodes(Symbol, total.body):
            if symbol.indices == (total.index,) and get_variable_stem(symbol) in signature.domains.enumerated_stems:
                yield Compare((replace(total, body=Probability(Symbol("P"), (symbol,))), ONE), ("=",))


def _iter_process_conventions(claim: Node, signature: Signature) -> Iterator[Node]:
    if signature.is_decision_process:
        yield decision_process.read_convention(decision_process.MARKOV_PROPERTY)
        if any(symbol.name == "gamma" for symbol in iter_nodes(Symbol, claim)):
            yield decision_process.read_convention(decision_process.RETURN_RECURSION)
