"""The lines that an interpretation has not executed, and that its verdict therefore does not cover."""

import ast
from collections.abc import Iterator, Sequence

from quizlab.messages import Message
from quizlab.python.source import Source
from quizlab.python.syntax import get_last_name, walk_nodes
from quizlab.rules.code import names
from quizlab.rules.code.interpreter import OptimizerInterpreter

type _Block = Sequence[ast.stmt | ast.expr]


def describe_ungraded_code(interpreter: OptimizerInterpreter) -> list[Message]:
    """Return a remark that lists the unexecuted gradient code and the branches not taken, or none if there are none."""
    parts = (*_iter_gradient_parts(interpreter), *_iter_branch_parts(interpreter))
    return [Message("python.ungraded", parts=parts)] if parts else []


def _iter_gradient_parts(interpreter: OptimizerInterpreter) -> Iterator[Message]:
    """Yield the unexecuted gradient functions and their helpers, except those that a remark already names."""
    functions = [
        node
        for node in walk_nodes(interpreter.source.statements)
        if isinstance(node, ast.FunctionDef) and interpreter.executed_nodes.isdisjoint(node.body)
    ]
    reported_names = {item.arguments["name"] for item in interpreter.remarks if item.code == "python.gradient_function"}
    selected = [item for item in functions if names.is_gradient_function_name(item.name) or item.name in reported_names]
    for function in selected:
        called_names = {get_last_name(node) for node in ast.walk(function) if isinstance(node, ast.Call)}
        selected += [item for item in functions if item.name in called_names and item not in selected]
    for function in functions:
        if function in selected and function.name not in reported_names:
            lines = _describe_lines(interpreter.source, [function])
            yield Message("python.ungraded_function", lines=lines, name=function.name)


def _iter_branch_parts(interpreter: OptimizerInterpreter) -> Iterator[Message]:
    """Yield each branch that was never taken, if it computes something or its condition names an option."""
    source, executed_nodes = interpreter.source, interpreter.executed_nodes
    branches = sorted(_iter_branches(source), key=lambda branch: source.get_span(branch[0]))
    for test, block, is_true_branch in branches:
        if not block or test not in executed_nodes or not executed_nodes.isdisjoint(walk_nodes(block)):
            continue
        has_option = any(get_last_name(node).lstrip("_") in interpreter.options for node in ast.walk(test))
        is_report = all(isinstance(item, ast.Raise | ast.Pass) or _is_print(item) for item in block)
        has_arithmetic = any(isinstance(node, ast.BinOp | ast.AugAssign | ast.USub) for node in walk_nodes(block))
        if not is_report and (has_option or has_arithmetic):
            code = "python.ungraded_if" if is_true_branch else "python.ungraded_else"
            yield Message(code, lines=_describe_lines(source, block), part=source.quote_span(source.get_span(test)))


def _iter_branches(source: Source) -> Iterator[tuple[ast.expr, _Block, bool]]:
    """Yield each condition in `source` with a block that it guards, and the value for which that block runs."""
    for node in walk_nodes(source.statements):
        if isinstance(node, ast.IfExp):
            yield from ((node.test, [node.body], True), (node.test, [node.orelse], False))
        elif isinstance(node, ast.If):
            yield from ((node.test, node.body, True), (node.test, node.orelse, False))
        body = node.body if isinstance(node, ast.FunctionDef | ast.For | ast.While | ast.With | ast.If) else []
        for index, item in enumerate(body):
            if isinstance(item, ast.If) and not item.orelse and isinstance(item.body[-1], ast.Return | ast.Continue):
                yield item.test, body[index + 1 :], False


def _is_print(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and get_last_name(statement.value) in ("print", "warn", "info")


def _describe_lines(source: Source, block: _Block) -> Message:
    offsets = source.get_span(block[0])[0], source.get_span(block[-1])[1]
    first, last = (source.get_line_number((offset, offset)) for offset in offsets)
    return Message("python.line", line=first) if first == last else Message("python.lines", first=first, last=last)
