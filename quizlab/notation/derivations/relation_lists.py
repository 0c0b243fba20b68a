"""Combines comma-separated relations into a system of equations or a list of roots."""

from dataclasses import replace

from quizlab.expression.builders import make_number
from quizlab.expression.equations import get_defined_symbol, get_symbol_names, is_equation
from quizlab.expression.traversal import is_condition, substitute_subtrees
from quizlab.expression.tree import (
    ONE,
    TWO,
    Compare,
    Logic,
    Node,
    Symbol,
)
from quizlab.messages import Message
from quizlab.notation.errors import ReadError


def normalize_indexed_roots(nodes: list[Node], seen_symbols: set[Symbol]) -> list[Node]:
    """Rewrite `nodes` such as `x₁ = 2, x₂ = 3` as roots of x if x is in `seen_symbols`; otherwise return them
    unchanged.
    """
    if len(nodes) == 1 and isinstance(nodes[0], Logic):
        # The `x_{1,2} = ±2` of a quadratic equation.
        roots = {Symbol(symbol.name, (ONE, TWO)): symbol for symbol in seen_symbols if not symbol.indices}
        return [substitute_subtrees(nodes[0], {name: roots[name] for name in roots.keys() - seen_symbols})]
    equations = [node for node in nodes if isinstance(node, Compare) and node.operators == ("=",)]
    subjects = [equation.operands[0] for equation in equations]
    for unknown in seen_symbols if 1 < len(equations) == len(nodes) and seen_symbols.isdisjoint(subjects) else ():
        if (
            subjects == [Symbol(unknown.name, (make_number(index + 1),)) for index in range(len(nodes))]
            and not unknown.indices
        ):
            return [replace(equation, operands=(unknown, equation.operands[1])) for equation in equations]
    return nodes


def join_conditions(nodes: list[Node]) -> Node:
    """Combine the comma-separated `nodes` into one tree.

    `a = 1, b = 2` is a conjunction, `x = 1, x = 2` and `x = 1, 2` are disjunctions of roots, and `a, b > 0` applies
    to both symbols.
    """
    first, last = nodes[0], nodes[-1]
    if len(nodes) == 1:
        return Logic("or", first.operands) if isinstance(first, Logic) and _is_root_list(first) else first
    if isinstance(first, Compare) and first.operators == ("=",):
        subject = first.operands[0]
        roots = [node if is_condition(node) else Compare((subject, node), ("=",)) for node in nodes]
        if isinstance(subject, Symbol) and all(_is_equation_for(root, subject) for root in roots):
            return Logic("or", tuple(roots))
    if isinstance(last, Compare) and all(isinstance(node, Symbol) for node in (*nodes[:-1], last.operands[0])):
        nodes = [*(replace(last, operands=(node, *last.operands[1:])) for node in nodes[:-1]), last]
    if non_condition := next((node for node in nodes if not is_condition(node)), None):
        raise ReadError(Message("steps.stray"), non_condition.span)
    return Logic("and", tuple(nodes))


def _is_root_list(condition: Logic) -> bool:
    """Return whether `condition` has the form `x = 1 and x = 2`, which can only mean that both are roots."""
    subject = get_defined_symbol(condition.operands[0])
    return condition.operator == "and" and all(
        is_equation(root) and root.operands[0] == subject and not get_symbol_names(root.operands[1])
        for root in condition.operands
    )


def _is_equation_for(condition: Node, subject: Node) -> bool:
    return isinstance(condition, Compare) and condition.operators == ("=",) and condition.operands[0] == subject
