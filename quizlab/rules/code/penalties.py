"""Recognition of a coefficient that only adds an L2 penalty to the gradient, and so is 0 in the plain rule."""

import ast
import re
from functools import lru_cache

from quizlab.python.source import Source
from quizlab.python.syntax import get_last_name, walk_nodes
from quizlab.rules.code import names

_COEFFICIENT_PATTERN = re.compile(r"weight_decay|wd|l2(_\w+)?|reg(_\w+)?")


@lru_cache(maxsize=256)
def is_penalty_coefficient(source: Source, name: str) -> bool:
    """Return whether each arithmetic use of `name` in `source`, of which there must be one, is like `g + name*w`."""
    if not _COEFFICIENT_PATTERN.fullmatch(name):
        return False
    nodes = list(walk_nodes(source.statements))
    penalties = set()
    for node in nodes:
        match node:
            case ast.BinOp(gradient, ast.Add(), ast.BinOp(left, ast.Mult(), right) as term) | ast.AugAssign(
                gradient, ast.Add(), ast.BinOp(left, ast.Mult(), right) as term
            ):
                factors = {get_last_name(left), get_last_name(right)} - {name}
                if names.get_gradient_score(get_last_name(gradient)) and all(map(names.is_parameter_name, factors)):
                    penalties.add(term)
    uses = [
        node
        for node in nodes
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.keyword)
        and getattr(node, "arg", "") != name
        and name in map(get_last_name, ast.iter_child_nodes(node))
    ]
    return bool(uses) and penalties.issuperset(uses)
