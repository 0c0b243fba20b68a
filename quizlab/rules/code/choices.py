"""Code that selects one of several optimizers by a string, as in `if method == "adam"`."""

import ast
import re

from quizlab.python.source import Source
from quizlab.python.syntax import get_last_name, walk_nodes
from quizlab.rules.code.names import get_gradient_score

_SELECTOR_PATTERN = re.compile(r"(?i)(\w*_)?(name|method|opt|optim\w*|algo\w*|type|kind|mode|solver|rule|variant)")
_OPTIMIZER_PATTERN = re.compile(r"gd|descent|momentum|nesterov|nag|ada|rms|lion")
_MAX_CHOICE_COUNT = 10


def is_selector(expression: ast.expr) -> bool:
    """Return whether `expression` is a variable that is named as the choice of an optimizer, in any letter case."""
    match expression:
        case ast.Call(ast.Attribute(owner, "lower" | "upper" | "casefold"), []):
            return is_selector(owner)
    return not isinstance(expression, ast.Call) and bool(_SELECTOR_PATTERN.fullmatch(get_last_name(expression)))


def list_compared_strings(comparison: ast.AST) -> list[str]:
    """Return the strings for which `comparison` tests a selector, in lower case."""
    match comparison:
        case ast.Compare(left, [ast.Eq() | ast.NotEq() | ast.In() | ast.NotIn()], [right]) if is_selector(left):
            items = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            return [name.lower() for name in map(_get_choice_name, items) if name]
    return []


def _get_choice_name(choice: ast.expr) -> str:
    """Return the string literal `choice`, or its name if it is a member of an enumeration, otherwise ""."""
    match choice:
        case ast.Constant(str() as name):
            return name
        case ast.Attribute(ast.Name(enumeration), name) if enumeration[0].isupper():
            return name
    return ""


def list_choices(source: Source, name: str) -> list[str]:
    """Return the strings among which the top-level definition `name` chooses, if they are names of optimizers."""
    definitions = (item for item in source.statements if getattr(item, "name", "") == name)
    choices = list(dict.fromkeys(item for node in walk_nodes(definitions) for item in list_compared_strings(node)))
    is_selection = len(choices) > 1 and any(map(_OPTIMIZER_PATTERN.search, choices))
    return choices[:_MAX_CHOICE_COUNT] if is_selection else []


def find_optimizer_function(source: Source, name: str) -> ast.FunctionDef | None:
    """Return the top-level function `name` if it is named after an optimizer and computes with a gradient."""
    for function in source.statements if _OPTIMIZER_PATTERN.search(name.lower()) else ():
        if isinstance(function, ast.FunctionDef) and function.name == name:
            operations = (node for node in ast.walk(function) if isinstance(node, ast.BinOp | ast.AugAssign))
            operands = (operand for node in operations for operand in ast.iter_child_nodes(node))
            return function if any(get_gradient_score(get_last_name(item)) == 2 for item in operands) else None
    return None
