"""Tells apart the densities that share a letter, in a text where `p(x|z)` and `p(z)` are calls of functions."""

from collections.abc import Collection
from dataclasses import replace

from quizlab.checking.probability.variables import get_class_number, get_variable_stem
from quizlab.expression.builders import make_product, make_quotient
from quizlab.expression.tree import Apply, Compare, Node, Symbol, walk_tree

_LETTERS = ("p", "P", "q")


def list_density_calls(*trees: Node) -> list[Apply]:
    """Return the calls of densities in `trees`, if one has a conditioning bar and so shows that they are densities."""
    calls = [node for tree in trees for node in walk_tree(tree) if isinstance(node, Apply) and is_density_call(node)]
    return list(dict.fromkeys(calls)) if any("|" in call.function.name for call in calls) else []


def is_same_density(call: Apply, subject: Apply) -> bool:
    """Return whether `call` is the density `subject`, as p(x_i) and p(0) are p(x), and p(z) is not."""
    return (call.function, len(call.arguments)) == (subject.function, len(subject.arguments)) and all(
        get_variable_stem(first) == get_variable_stem(second) and (first == second or get_class_number(second) is None)
        for first, second in zip(call.arguments, subject.arguments, strict=True)
        if isinstance(first, Symbol) and isinstance(second, Symbol)
    )


def is_density_call(call: Apply) -> bool:
    is_plain = all(isinstance(argument, (Symbol, Compare)) for argument in call.arguments)
    return is_plain and not call.order and call.function.name.partition("|")[0] in _LETTERS


def expand_posterior(node: Node, subjects: Collection[Apply]) -> Node:
    """Return `node` by Bayes' rule if it is a p(θ|x) that is not among the defined `subjects`, and p(x|θ) is."""
    if not isinstance(node, Apply) or not list_density_calls(node) or not is_density_call(node):
        return node
    letter, _, count = node.function.name.partition("|")
    variables, data = node.arguments[: int(count or 0)], node.arguments[int(count or 0) :]
    likelihood = Apply(replace(node.function, name=f"{letter}|{len(data)}"), (*data, *variables))
    is_defined, has_likelihood = (any(is_same_density(x, item) for item in subjects) for x in (node, likelihood))
    if is_defined or not has_likelihood:
        return node
    prior = Apply(replace(node.function, name=letter), variables)
    return make_quotient(make_product(likelihood, prior), Apply(Symbol("p_evidence"), data))
