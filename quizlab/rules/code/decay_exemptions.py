"""Tests of a parameter's name that only exempt it from weight decay, as in `if "bias" not in name`."""

import re

from quizlab.expression.tree import ONE, ZERO, Node, Piecewise
from quizlab.rules.code.inputs import InputInterpreter

_NAME_TEST_PATTERN = re.compile(
    r"""(?i)["']\.?(?:(?P<weight>weights?|kernel)|bias(?:es)?|\w*norm|bn|ln|beta|gamma)["'] +(?P<negated>not +)?in .+"""
)
_DECAY_PATTERN = re.compile(r"(\w+_)?(weight_decay|wd)")


def remove_decay(interpreter: InputInterpreter, node: Node) -> Node:
    """Return `node` with a weight decay of 0."""
    leaves = interpreter.graph.get_dependencies(node)
    decay_leaves = (leaf for leaf in leaves if _DECAY_PATTERN.fullmatch(interpreter.get_leaf_name(leaf)))
    return interpreter.graph.make_substitution(dict.fromkeys(decay_leaves, ZERO))(node)


def find_decayed_branch(interpreter: InputInterpreter, node: Node) -> Node | None:
    """Return the branch of the conditional value `node` that a weight takes, if its condition tests only the
    parameter's name, and the other branch differs only by having no weight decay. Otherwise return `None`.
    """
    graph = interpreter.graph
    match graph.operations.get(node):
        case Piecewise((if_true,), (condition,), Node() as if_false):
            outcomes: dict[Node, Node] = {}
        case _:
            return None
    for symbol in graph.get_dependencies(condition):
        leaf = graph.leaves[symbol]
        if not leaf.error or not (match := _NAME_TEST_PATTERN.fullmatch(interpreter.source.quote_span(leaf.span))):
            return None
        outcomes[symbol] = ONE if bool(match["weight"]) != bool(match["negated"]) else ZERO
    decayed, exempt = (
        (if_true, if_false) if graph.make_substitution(outcomes)(condition) == ONE else (if_false, if_true)
    )
    return decayed if remove_decay(interpreter, decayed) == exempt else None
