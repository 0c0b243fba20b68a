"""Evaluation of a formula in a data-flow graph with every array replaced by one number.

This ignores shapes, so it applies to any layout of the data, and tests signs, operators and factors.
"""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from quizlab.expression.tree import (
    Add,
    Call,
    Constant,
    Divide,
    MatrixProduct,
    Multiply,
    Negate,
    Node,
    Number,
    Piecewise,
    Power,
    iter_children,
)
from quizlab.python.graph import Graph
from quizlab.python.source import Source
from quizlab.rules.code import names

type Values = dict[Node, float]

# What `ScalarModel.evaluate_node` raises outside the domain of a formula, and for a function that it does not know.
EVALUATION_ERRORS = (ArithmeticError, KeyError, ValueError)
# The key in `Values` of the number by which a mean divides. It is 1 if absent.
MEAN_DIVISOR = Call("mean", ())
_DATA_VALUE = 0.7
_LENGTH_PATTERN = re.compile(r"len\(|[\w.]+\.(shape|size)\b")


def compute_sigmoid(value: float, *_: float) -> float:
    return 1 / (1 + math.exp(-value))


def compute_sign(value: float) -> float:
    return (value > 0) - (value < 0)


_FUNCTIONS: dict[str, Callable[..., float]] = {
    **dict.fromkeys(("transpose", "sum", "mean", "reshape", "expand_dims", "clip", "diag"), lambda value, *_: value),
    **dict.fromkeys(("sigmoid", "softmax"), compute_sigmoid),
    **dict.fromkeys(("dot", "outer"), lambda left, right: left * right),
    **dict.fromkeys(("size", "row_count", "column_count"), lambda *_: 1.0),
    **dict.fromkeys(("abs", "norm"), lambda value, *_: abs(value)),
    **{name: getattr(math, name) for name in ("exp", "log", "tanh", "sin", "cos", "sqrt")},
    "sign": compute_sign,
    "max": lambda *values: max(values),
    "min": lambda *values: min(values),
}


@dataclass(frozen=True)
class ScalarModel:
    source: Source
    graph: Graph

    def get_text(self, node: Node) -> str:
        """Return the name of the leaf `node`, or the unsupported code from which it results."""
        leaf = self.graph.leaves[node]
        if leaf.error:
            return self.get_text(leaf.parent) if leaf.parent else self.source.quote_span(leaf.span)
        return "".join(leaf.path[-1:]).lstrip(".")

    def is_count(self, node: Node) -> bool:
        """Return whether the leaf `node` is the length of an array, or is named like a number of examples."""
        text = self.get_text(node)
        if self.graph.leaves[node].error:
            return bool(_LENGTH_PATTERN.match(text))
        return names.is_count_name(text) or text in names.BATCH_SIZE_NAMES

    def list_operands(self, roots: Sequence[Node], point: Node) -> list[Node]:
        """Return the leaves from which `roots` are computed, other than through `point`. The result of unsupported
        code counts as one leaf unless it depends on `point`.
        """
        graph, leaves, pending, reached = self.graph, [], list(roots), {point, *roots}
        moving = graph.get_dependencies(point)
        for node in pending:
            leaf, operation = graph.leaves.get(node), graph.operations.get(node)
            if leaf and moving.isdisjoint(graph.get_dependencies(node)):
                leaves.append(node)
                continue
            children = self._list_sources(node) if leaf else iter_children(operation or node)
            operands = dict.fromkeys(item for item in children if item not in reached)
            reached.update(operands)
            pending += operands
        return leaves

    def _list_sources(self, node: Node) -> list[Node]:
        """Return the operands of the unsupported code from which the leaf `node` results, without its callee."""
        leaves = self.graph.leaves
        return [
            item
            for item in leaves[node].sources
            if item not in leaves or self.source.quote_span(leaves[node].span).partition("(")[0] != self.get_text(item)
        ]

    def assign_counts(self, counts: Collection[Node], value: float) -> Values:
        """Return the values with which `counts`, and the divisor of a mean, are `value`."""
        return dict.fromkeys((*counts, MEAN_DIVISOR), value)

    def evaluate_node(self, node: Node, values: Values) -> float:
        """Return the value of `node` given `values`. An unknown function multiplies its operands, and a condition
        holds.
        """
        return self._evaluate_cached(node, dict(values))

    def _evaluate_cached(self, node: Node, values: Values) -> float:
        if isinstance(node, Number):
            return float(node.value)
        if isinstance(node, Constant):
            return {"pi": math.pi, "e": math.e}[node.name]
        if node not in values:
            values[node] = self._apply_operation(node, values)
        return values[node]

    def _apply_operation(self, node: Node, values: Values) -> float:
        graph = self.graph
        leaf, operation = graph.leaves.get(node), graph.operations.get(node)
        children = (
            filter(graph.get_dependencies, self._list_sources(node)) if leaf else iter_children(operation or node)
        )
        if isinstance(operation, Piecewise):
            children = iter(operation.values[:1])
        operands = [self._evaluate_cached(child, values) for child in children]
        match operation:
            case None:
                return float(leaf.value) if leaf and leaf.value else math.prod(operands or [_DATA_VALUE])
            case Add():
                return sum(operands)
            case Multiply() | MatrixProduct() | Piecewise():
                return math.prod(operands)
            case Negate():
                return -operands[0]
            case Divide():
                return operands[0] / operands[1]
            case Power():
                return math.pow(*operands)
            case Call("mean"):
                return operands[0] / values.get(MEAN_DIVISOR, 1)
        return _FUNCTIONS[getattr(operation, "function", "")](*operands)
