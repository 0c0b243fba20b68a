"""A numerical test, on small arrays, of whether a formula in a data-flow graph can be a gradient."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product

lazy import numpy as np
lazy from numpy.typing import NDArray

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
    Power,
    iter_children,
)
from quizlab.python.graph import Graph
from quizlab.python.source import Source
from quizlab.rules.code import names
from quizlab.rules.code.gradient_scales import is_conventional_factor
from quizlab.rules.code.scalar_model import ScalarModel

type _Array = NDArray[np.float64]
type _Shape = tuple[int, ...]
type _Values = dict[Node, _Array]

# There are 5 examples, 3 features and 2 outputs, so that no two axes can be confused.
_EXAMPLE_COUNT, _FEATURE_COUNT = 5, 3
_POINT_SHAPES: tuple[_Shape, ...] = ((3,), (), (3, 1), (1, 3), (3, 2), (2, 3))
_DATA_SHAPES: tuple[_Shape, ...] = ((5, 3), (5,), (), (3,), (3, 5), (5, 1), (1, 5), (3, 3), (5, 2), (2, 5), (3, 1))
_MAX_ARRAY_COUNT = 3
_POINT_SCALES = (1.0, 1.7, 4.0)
_DIFFERENCE_STEP, _TOLERANCE = 1e-5, 1e-3
# The graph omits these changes of shape, and the gradient of a softmax loss holds only for one-hot targets.
_UNTESTABLE_PATTERN = re.compile(r"keepdim|ravel|squeeze|flatten|reshape|view|atleast|softmax")
_STACK_PATTERN = re.compile(r"(\w+\.)?(array|asarray|tensor)\(\[(?!\[)")
_SLICE_PATTERN = re.compile(r"\w+\[[^\]]*\]")
_TARGET_PATTERN = re.compile(r"(?i)y|target|label")
_ELEMENTWISE_FUNCTIONS = frozenset({"exp", "log", "sqrt", "sin", "cos", "tanh", "transpose"})


class _UntestableError(Exception):
    """The formula has a part whose value or shape is unknown."""


class GradientTest:
    """Tests whether the array of `items` is the gradient of `loss` at the input `point`, or without a `loss`, of any
    function that is not concave, or that is strictly convex if `is_convex`.
    """

    def __init__(
        self, model: ScalarModel, items: Sequence[Node], point: Node, loss: Node | None, *, is_convex: bool = False
    ) -> None:
        self.model, self.graph, self.is_convex = model, model.graph, is_convex
        self.items, self.point, self.loss = items, point, loss
        self.roots = [*items, *([loss] if loss else [])]

    def run_test(self) -> bool | None:
        """Return whether the test passes for some shapes of the inputs, or `None` if it cannot be run."""
        try:
            with np.errstate(all="raise", under="ignore"):
                return any(map(self._holds_for, self._iter_samples()))
        except _UntestableError, FloatingPointError:
            return None

    def _iter_samples(self) -> Iterator[_Values]:
        """Yield values of the inputs for each combination of their shapes."""
        graph, generator = self.graph, np.random.default_rng(0)
        inputs = self._list_inputs()
        coordinates = [node for node in inputs if graph.leaves[node].parent == self.point]
        arrays = [node for node in inputs if node not in coordinates and not self._is_count(node)]
        operations = [graph.operations[node] for node in graph.list_operations(self.roots)]
        has_product = any(isinstance(operation, MatrixProduct) for operation in operations)
        if has_product and (len(arrays) > _MAX_ARRAY_COUNT or _UNTESTABLE_PATTERN.search(self.model.source.text)):
            raise _UntestableError
        is_stacked = len(self.items) > 1 or bool(coordinates)
        length = max([len(self.items), *(self._get_index(node) + 1 for node in coordinates)])
        point_shapes = [(length,)] if is_stacked else _POINT_SHAPES if has_product else [(), (3,)]
        counts = {node: np.array(float(_EXAMPLE_COUNT)) for node in inputs if self._is_count(node)}
        data_shapes = _DATA_SHAPES if has_product else ((), (_EXAMPLE_COUNT,))[: 1 + (len(arrays) <= _MAX_ARRAY_COUNT)]
        samples = {(node, shape): generator.uniform(0.2, 0.8, shape) for node in arrays for shape in data_shapes}
        for node in arrays if has_product else ():
            if not names.is_data_name(self.model.get_text(node)):
                # The gradient of a quadratic form may be written for a symmetric matrix.
                samples[node, (3, 3)] @= samples[node, (3, 3)].T
        for point_shape in point_shapes:
            point = generator.uniform(0.1, 0.4, point_shape)
            for shapes in product(*(self._select_shapes(node, data_shapes) for node in arrays)):
                data = {node: samples[node, shape] for node, shape in zip(arrays, shapes, strict=True)}
                yield counts | data | {self.point: point}

    def _select_shapes(self, array: Node, shapes: Sequence[_Shape]) -> list[_Shape]:
        """Return those of `shapes` that the input `array` may have. `X` is a matrix if there is a matrix product, and
        the targets have no axis of features.
        """
        is_target = _TARGET_PATTERN.match(self.model.get_text(array))
        if shapes == _DATA_SHAPES and self.model.get_text(array) == "X":
            return [shape for shape in shapes if len(shape) == 2]
        return [shape for shape in shapes if not (is_target and _FEATURE_COUNT in shape)]

    def _list_inputs(self) -> list[Node]:
        """Return the leaves that the formulas read, other than the point and named constants."""
        graph, pending = self.graph, list(self.roots)
        for node in pending:
            if node != self.point and (operation := graph.operations.get(node)):
                pending += (item for item in dict.fromkeys(iter_children(operation)) if item not in pending)
        leaves = [node for node in pending if node in graph.leaves and node != self.point]
        inputs = [node for node in leaves if graph.leaves[node].value is None or graph.leaves[node].error]
        texts = list(map(self.model.get_text, inputs))
        for node, text in zip(inputs, texts, strict=True):
            leaf = graph.leaves[node]
            is_item = leaf.parent not in (None, self.point) and leaf.path[-1].startswith("#")
            # A slice of the data is an input of its own.
            is_slice = _SLICE_PATTERN.fullmatch(text) and texts.count(text) == 1
            is_data = is_slice and graph.get_dependencies(node).isdisjoint(graph.get_dependencies(self.point))
            if (is_item or (leaf.error and not is_data)) and not self._is_count(node):
                raise _UntestableError
        return inputs

    def _is_count(self, node: Node) -> bool:
        """Return whether the leaf `node` is a number, such as the count of the examples, rather than an array."""
        return self.model.is_count(node) or names.is_hyperparameter_name(self.model.get_text(node))

    def _get_index(self, coordinate: Node) -> int:
        key = self.graph.leaves[coordinate].path[-1]
        if not key.removeprefix("#").isdecimal() or int(key[1:]) >= _EXAMPLE_COUNT:
            raise _UntestableError
        return int(key[1:])

    def _holds_for(self, values: _Values) -> bool:
        def evaluate_gradient(point: _Array) -> _Array:
            results = [self._evaluate_array(item, values | {self.point: point}) for item in self.items]
            return np.stack(results) if results[1:] else results[0]

        def evaluate_loss(loss: Node, point: _Array) -> _Array:
            return np.asarray(self._evaluate_array(loss, values | {self.point: point}).sum())

        try:
            if evaluate_gradient(values[self.point]).shape != values[self.point].shape:
                return False
            points = [scale * values[self.point] for scale in _POINT_SCALES]
            if self.loss is None:
                hessians = [_compute_jacobian(evaluate_gradient, point) for point in points]
                if self.is_convex and any(np.linalg.eigvalsh(item).min() <= 0 for item in hessians):
                    return False
                return all(_are_close(item, item.T) for item in hessians) and any(
                    item.trace() >= 0 for item in hessians
                )
            actual = np.ravel([evaluate_gradient(point) for point in points])
            expected = np.ravel([_compute_jacobian(partial(evaluate_loss, self.loss), point) for point in points])
        except ValueError:
            # The shapes do not fit.
            return False
        scale = float(actual @ actual / (actual @ expected)) if actual @ expected > 0 else 0
        sizes = {size for value in values.values() for size in (value.size, *value.shape)}
        return _are_close(actual, scale * expected) and is_conventional_factor(scale, {_EXAMPLE_COUNT, *sizes})

    def _evaluate_array(self, node: Node, values: _Values) -> _Array:
        """Return the value of `node` given `values`, which it extends."""
        if node not in values:
            values[node] = np.asarray(self._apply_operation(node, values), dtype=float)
        return values[node]

    def _apply_operation(self, node: Node, values: _Values) -> object:
        if leaf := self.graph.leaves.get(node):
            return values[self.point][self._get_index(node)] if leaf.value is None else float(leaf.value)
        operation = self.graph.operations.get(node, node)
        operands = [self._evaluate_array(child, values) for child in iter_children(operation)]
        match operation:
            case Number(value):
                return float(value)
            case Constant("pi" | "e" as name):
                return getattr(math, name)
            case Add():
                return reduce(np.add, operands)
            case Multiply():
                return reduce(np.multiply, operands)
            case MatrixProduct():
                return reduce(np.matmul, operands)
            case Negate():
                return -operands[0]
            case Divide():
                return operands[0] / operands[1]
            case Power():
                return operands[0] ** operands[1]
            case Call("sigmoid"):
                return 1 / (1 + np.exp(-operands[0]))
            case Call("norm", [_]):
                return np.linalg.norm(operands[0])
            case Call("sum" | "mean" as function):
                return getattr(np, function)(operands[0], *map(int, operands[1:2]))
            case Call(function) if function in _ELEMENTWISE_FUNCTIONS:
                return getattr(np, function)(operands[0])
        raise _UntestableError


def list_stacked_items(source: Source, graph: Graph, node: Node) -> list[Node]:
    """Return the items of `node` if it is written like `np.array([a, b])`, and otherwise `node` alone."""
    leaf = graph.leaves.get(node)
    return list(leaf.sources) if leaf and _STACK_PATTERN.match(source.quote_span(leaf.span)) else [node]


def _compute_jacobian(function: Callable[[_Array], _Array], point: _Array) -> _Array:
    """Return the central differences of `function` at `point`, with one row for each entry of `point`."""
    steps = _DIFFERENCE_STEP * np.eye(point.size).reshape(point.size, *point.shape)
    differences = [np.ravel(function(point + step) - function(point - step)) for step in steps]
    return np.divide(differences, 2 * _DIFFERENCE_STEP, dtype=np.float64)


def _are_close(first: _Array, second: _Array) -> bool:
    return bool(np.linalg.norm(first - second) <= _TOLERANCE * np.linalg.norm(first))
