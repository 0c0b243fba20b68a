"""Comparison of a formula with the derivative of a loss in the scalar model, up to a conventional factor."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import permutations, product

lazy import numpy as np

from quizlab.expression.tree import Call, Divide, MatrixProduct, Node, Number
from quizlab.rules.code.names import is_data_name
from quizlab.rules.code.scalar_model import EVALUATION_ERRORS, ScalarModel, Values, compute_sigmoid, compute_sign

type _Derivative = Callable[[Values], float]

_EXAMPLE_COUNT = 7.0
_TEST_COUNTS = (2.0, 3.0, 5.0)
_SAMPLE_COUNT = 8
_MAX_DATA_COUNT = 6
_DIFFERENCE_STEP = 1e-5
_TOLERANCE = 1e-3
# A literal divisor of at least this size is the number of examples.
_MIN_LITERAL_COUNT = 8
_QUADRATIC_FORM_NAMES = frozenset("AHPQ")
# The derivative of each standard loss with respect to the prediction, given the prediction and the target.
_LOSS_SLOPES: tuple[Callable[[float, float], float], ...] = (
    lambda output, target: output - target,
    lambda output, target: compute_sigmoid(output) - target,
    lambda output, target: -target * compute_sigmoid(-target * output),
    lambda output, target: (compute_sigmoid(output) - target) * compute_sigmoid(output) * compute_sigmoid(-output),
    lambda output, target: compute_sign(output - target),
    lambda output, target: math.exp(output) - target,
)


def is_conventional_factor(factor: float, counts: Collection[float]) -> bool:
    """Return whether `factor` is 1/2, 1 or 2, perhaps times or divided by one of `counts`, or divided by a literal
    count.
    """
    ratios = (1, *counts, *(1 / count for count in counts))
    if any(math.isclose(factor, base * ratio, rel_tol=_TOLERANCE) for base, ratio in product((0.5, 1, 2), ratios)):
        return True
    divisors = (2 * ratio / factor for ratio in (1, *(1 / count for count in counts)) if factor > 0)
    return any(
        round(item) % 2 == 0 and item > 2 * _MIN_LITERAL_COUNT and abs(item - round(item)) < 1e-6 * item
        for item in divisors
    )


def have_one_scale(scales: Collection[float]) -> bool:
    return math.isclose(min(scales, default=1), max(scales, default=1), rel_tol=_TOLERANCE)


class ScaleFinder:
    """Finds the factor by which `formula` exceeds the derivative of a loss at `point`. `parameters` are the other
    parameter tensors, and `losses` those that the source computes.
    """

    def __init__(
        self, model: ScalarModel, formula: Node, point: Node, parameters: Collection[Node], losses: Sequence[Node] = ()
    ) -> None:
        self.model, self.graph, self.formula, self.point, self.losses = model, model.graph, formula, point, losses
        leaves = model.list_operands([formula, *losses], point)
        self.others = [leaf for leaf in leaves if leaf in parameters]
        self.counts = [leaf for leaf in leaves if leaf not in parameters and model.is_count(leaf)]
        inputs = (leaf for leaf in leaves if leaf not in (*self.others, *self.counts))
        self.data = [leaf for leaf in inputs if self.graph.leaves[leaf].value is None]

    def find_scale(self) -> float | None:
        """Return the factor for one of the losses or, if there are none, for a standard loss. Return `None` if there
        is no conventional one.
        """
        if len(self.data) > _MAX_DATA_COUNT or self.misuses_count():
            return None
        return next(filter(None, self._iter_scales()), None)

    def misuses_count(self) -> bool:
        """Return whether the formula is known to have a term that is neither a sum over the examples nor their mean,
        as after a multiplication by their count.
        """
        texts = {leaf: (self.model.get_text(leaf), self.graph.leaves[leaf].path[-1:]) for leaf in self.counts}
        values = self._make_sample([self.point], 0) | dict.fromkeys(self.counts, 1.0)
        for text in set(texts.values()):
            group = [leaf for leaf in self.counts if texts[leaf] == text]
            with suppress(*EVALUATION_ERRORS):
                samples = (values | self.model.assign_counts(group, count) for count in _TEST_COUNTS)
                first, *others = (self.model.evaluate_node(self.formula, sample) for sample in samples)
                slopes = [
                    (result - first) / (1 / count - 1 / _TEST_COUNTS[0])
                    for result, count in zip(others, _TEST_COUNTS[1:], strict=True)
                ]
                if not math.isclose(*slopes, rel_tol=_TOLERANCE, abs_tol=1e-9):
                    return True
        return False

    def _iter_scales(self) -> Iterator[float | None]:
        point, others, data = self.point, self.others, self.data
        if self.losses:
            for loss in (form for item in self.losses for form in self._iter_loss_forms(item)):
                yield _require_convention(self._fit_scale(partial(self._differentiate_loss, loss), [point, *others]))
            return
        # A loss without features may have any curvature and, without data, its minimum anywhere.
        if not data and not others:
            yield self._fit_scale(lambda values: values[point], [point], [lambda _: 1, lambda _: -1]) and 1
        varied = [point, *others, *(leaf for leaf in data if is_data_name(self.model.get_text(leaf)))]
        yield self._fit_scale(lambda values: values[point], varied, self._list_penalties()[1:]) and 1
        for target in data:
            distance = partial(_subtract_values, point, target)
            yield self._fit_scale(distance, [*dict.fromkeys([target, *varied])], self._list_penalties()) and 1
        for pair in permutations(data, 2):
            for derivative in self._iter_model_derivatives(*pair):
                yield _require_convention(self._fit_scale(derivative, [*pair, point, *others], self._list_penalties()))

    def _iter_loss_forms(self, loss: Node) -> Iterator[Node]:
        """Yield `loss`, then the same without an outer square root or literal count, which keep its minimum."""
        yield loss
        match self.graph.operations.get(loss):
            case Call("sqrt", (inner,)):
                yield from self._iter_loss_forms(inner)
            case Divide(inner, Number(count)) if count >= _MIN_LITERAL_COUNT:
                yield from self._iter_loss_forms(inner)

    def _list_penalties(self) -> list[_Derivative]:
        """Return the derivatives of the L2 penalty and of the L1 penalty."""
        return [lambda values: values[self.point], lambda values: compute_sign(values[self.point])]

    def _iter_model_derivatives(self, features: Node, targets: Node) -> Iterator[_Derivative]:
        """Yield the derivatives of the standard losses of a linear model, and of a quadratic form."""
        graph, point = self.graph, self.point

        def differentiate_model(slope: Callable[[float, float], float], model: Sequence[Node], values: Values) -> float:
            weight, *bias = map(values.__getitem__, model)
            factor = values[features] if model[0] == point else 1
            return slope(values[features] * weight + sum(bias), values[targets]) * factor

        is_product = MatrixProduct((features, point)) in map(
            graph.operations.get, graph.list_operations([self.formula])
        )
        leaf = graph.leaves[features]
        if is_product and not self.others and not _QUADRATIC_FORM_NAMES.isdisjoint([*leaf.path, *leaf.aliases]):
            yield lambda values: values[features] * values[point] - values[targets]
        for slope, model in product(_LOSS_SLOPES, permutations([point, *self.others[:1]])):
            yield partial(differentiate_model, slope, model)

    def _differentiate_loss(self, loss: Node, values: Values) -> float:
        upper, lower = (
            self.model.evaluate_node(loss, values | {self.point: values[self.point] + step})
            for step in (_DIFFERENCE_STEP, -_DIFFERENCE_STEP)
        )
        return (upper - lower) / (2 * _DIFFERENCE_STEP)

    def _make_sample(self, varied: Sequence[Node], index: int) -> Values:
        """Return sample number `index`, in which only the nodes `varied` depend on `index`."""
        values = {leaf: 0.3 + 0.07 * rank for rank, leaf in enumerate(self.data)}
        values |= {leaf: 0.5 + 0.4 * math.sin(2 * rank + 3 * index * (rank + 1)) for rank, leaf in enumerate(varied, 1)}
        if index % 3 == 2 and not self.losses:
            values[self.point] *= -1
        return values | self.model.assign_counts(self.counts, _EXAMPLE_COUNT)

    def _fit_scale(
        self, derivative: _Derivative, varied: Sequence[Node], extra_terms: Sequence[_Derivative] = ()
    ) -> float | None:
        """Return the positive c for which the formula is c times `derivative` plus a non-negative combination of
        `extra_terms`, for all values of the nodes `varied`. Return `None` if there is none.
        """
        samples = [self._make_sample(varied, index) for index in range(_SAMPLE_COUNT)]
        try:
            actual = np.array([self.model.evaluate_node(self.formula, sample) for sample in samples], dtype=float)
            columns = np.array([[term(sample) for term in (derivative, *extra_terms)] for sample in samples], float)
        except EVALUATION_ERRORS:
            return None
        if not np.isfinite([*actual, *columns.ravel()]).all() or np.abs(actual).max() > 1 / _DIFFERENCE_STEP**2:
            return None
        for index in range(2 ** len(extra_terms)):
            mask = [True, *(bool(index >> bit & 1) for bit in range(len(extra_terms)))]
            factors = np.linalg.lstsq(columns[:, mask], actual)[0]
            is_exact = np.abs(columns[:, mask] @ factors - actual).max() < _TOLERANCE**1.5 * np.abs(actual).max()
            if is_exact and factors.min() > 0:
                return float(factors[0])
        return None


def _subtract_values(left: Node, right: Node, values: Values) -> float:
    return values[left] - values[right]


def _require_convention(scale: float | None) -> float | None:
    return scale if scale and is_conventional_factor(scale, [_EXAMPLE_COUNT]) else None
