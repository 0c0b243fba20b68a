"""Evidence in the source of whether the step that a function returns is added to the parameters or subtracted."""

import ast
import re
from collections.abc import Iterator

from quizlab.python.source import Source
from quizlab.python.syntax import get_last_name, walk_nodes

_SIGNS = frozendict({ast.Add: 1, ast.Sub: -1})
_PARAMETER_WORDS = r"(the |current |old )*(weight|param|variable|theta)"
# A usage example such as `theta -= step` or `w = w - update`, for the operator in the placeholder.
_USAGE_TEMPLATE = (
    r"|\b(?P<name>w|x|θ|theta|weights?|param(eter)?s?)\w* *([{0}]=|(=|←|<-) *(?P=name)\w* *[{0}])"
    r" *(\w+\.)?(step|update|delta|Δ)\w*\b(?! *[*/])"
)
_ADDITION_WORDS = rf"\badd(ed|s)?( it| this| them)? to {_PARAMETER_WORDS}|加到(参数|权重)"
_SUBTRACTION_WORDS = (
    rf"\bsubtract(ed|s)?( it| this| them)? from {_PARAMETER_WORDS}|\bto (be )?subtract(ed)?\b|从(参数|权重)中?减去"
)
_DOCUMENTED_SIGN_PATTERNS = frozendict(
    {
        1: re.compile(_ADDITION_WORDS + _USAGE_TEMPLATE.format("+"), re.IGNORECASE),
        -1: re.compile(_SUBTRACTION_WORDS + _USAGE_TEMPLATE.format("-"), re.IGNORECASE),
    }
)


def find_step_sign(source: Source, function: ast.FunctionDef) -> int | None:
    """Return the sign with which `source` applies the result of `function`, or documents that it is applied. Return
    `None` if it shows neither sign, or both.
    """
    signs = set(_iter_applied_signs(source, function.name))
    owners: list[ast.FunctionDef | ast.ClassDef] = [function]
    owners += (item for item in source.statements if isinstance(item, ast.ClassDef) and function in item.body)
    comments = re.findall(r"#.*", source.text[slice(*source.get_span(owners[-1]))])
    documentation = "\n".join([*comments, *(ast.get_docstring(item) or "" for item in owners)])
    signs = signs or {sign for sign, pattern in _DOCUMENTED_SIGN_PATTERNS.items() if pattern.search(documentation)}
    return signs.pop() if len(signs) == 1 else None


def _iter_applied_signs(source: Source, name: str) -> Iterator[int]:
    """Yield the sign of each statement `w ± step` in `source` that assigns `w`, where `step` is a result of `name`."""

    def is_call(node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and get_last_name(node) == name

    nodes = list(walk_nodes(source.statements))
    results = {ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign) and is_call(node.value)}
    for node in nodes:
        match node:
            case ast.AugAssign(_, operator, step):
                pass
            case ast.Assign([target], ast.BinOp(left, operator, step)) if ast.unparse(target) == ast.unparse(left):
                pass
            case _:
                continue
        if (is_call(step) or ast.unparse(step) in results) and isinstance(operator, ast.Add | ast.Sub):
            yield _SIGNS[type(operator)]
