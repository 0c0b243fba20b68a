"""The model of random variables: which symbols are random or independent, and their assumed first and second
moments.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from quizlab.checking.indexed.symbol_patterns import matches_symbol
from quizlab.expression.builders import make_number
from quizlab.expression.traversal import get_free_symbols, substitute_subtrees
from quizlab.expression.tree import (
    Call,
    Compare,
    MatrixProduct,
    Moment,
    Multiply,
    Node,
    Power,
    Symbol,
    iter_children,
    walk_tree,
)
from quizlab.notation.assumptions import Assumptions
from quizlab.notation.shapes.inference import Shapes, is_generic_index

# E[u], E[uv] and Cov(u, v).
type Statistic = Literal["mean", "product", "covariance"]


class RandomVariable(NamedTuple):
    """A scalar random variable: a scalar symbol, or one entry of an array."""

    symbol: Symbol
    entry: tuple[Node, ...] = ()


@dataclass(frozen=True)
class MomentAssumption:
    """The assumption, parsed from `condition`, that `statistic` of `variables` equals `value`."""

    statistic: Statistic
    variables: tuple[RandomVariable, ...]
    value: Node
    condition: Node
    # Whether `value` has an entry for each pair of entries of the variables, like a covariance matrix.
    is_matrix: bool


@dataclass(frozen=True)
class RandomVariableModel:
    """The random symbols, their independent and identically distributed groups, and their assumed moments."""

    random_symbols: frozenset[Symbol]
    independent_groups: tuple[frozenset[Symbol], ...]
    identical_groups: tuple[frozenset[Symbol], ...]
    moment_assumptions: tuple[MomentAssumption, ...]

    def is_random(self, symbol: Symbol) -> bool:
        return any(matches_symbol(pattern, symbol) for pattern in self.random_symbols)

    def is_identically_distributed(self, variable: RandomVariable) -> bool:
        return any(_get_group_label(group, variable) is not None for group in self.identical_groups)

    @property
    def covariance_matrices(self) -> list[Symbol]:
        """The symbols assumed to be second-moment matrices, which are therefore symmetric and definite."""
        values = [
            assumption.value
            for assumption in self.moment_assumptions
            if assumption.is_matrix and len(set(assumption.variables)) == 1
        ]
        return [value for value in values if isinstance(value, Symbol)]

    def get_independence_labels(self, variables: Sequence[RandomVariable]) -> list[object] | None:
        """Return a label for each of `variables`, such that variables with different labels are mutually
        independent.

        Return `None` if no independence assumption separates them.
        """
        for group in self.independent_groups:
            labels = [_get_group_label(group, variable) for variable in variables]
            if None not in labels and len(set(labels)) > 1:
                return labels
        return None

    def get_representative(self, variable: RandomVariable) -> RandomVariable:
        """Return the canonical representative of the variables that have the same distribution as `variable`."""
        for group in self.identical_groups:
            if _get_group_label(group, variable) is not None:
                pattern = min(group, key=repr)
                is_member = bool(variable.symbol.indices) and all(map(is_generic_index, pattern.indices))
                symbol = (
                    Symbol(pattern.name, (make_number(1),) * len(variable.symbol.indices)) if is_member else pattern
                )
                has_identical_entries = not variable.symbol.indices and (len(group) == 1 or bool(pattern.indices))
                if has_identical_entries:
                    return RandomVariable(Symbol(pattern.name), (make_number(1),) * len(variable.entry))
                return RandomVariable(symbol, variable.entry)
        return variable

    def get_assumed_moment(self, statistic: Statistic, *variables: RandomVariable) -> Node | None:
        """Return the assumed value of `statistic` for `variables`, or `None` if no assumption matches."""
        for assumption in self.moment_assumptions:
            for ordered in dict.fromkeys([variables, variables[::-1]]) if assumption.statistic == statistic else ():
                for actual in (ordered, self._map_to_assumed_variables(ordered, assumption)):
                    if (value := _instantiate_assumption(assumption, actual)) is not None:
                        return value
        return None

    def _map_to_assumed_variables(
        self, variables: tuple[RandomVariable, ...], assumption: MomentAssumption
    ) -> tuple[RandomVariable, ...]:
        """Replace `variables` with the variable of `assumption` if they are one variable with the same distribution
        as it.
        """
        has_same_distribution = len(set(variables)) == 1 and self.get_representative(
            variables[0]
        ) == self.get_representative(assumption.variables[0])
        return (assumption.variables[0],) * len(variables) if has_same_distribution else variables


def build_random_model(
    trees: Sequence[Node],
    conditions: Sequence[Node],
    assumptions: Assumptions,
    count_symbols: Collection[Symbol],
    shapes: Shapes,
) -> RandomVariableModel:
    """Return the model given by `assumptions` and the moment equations in `conditions`.

    If no symbol is declared random, infer the random symbols from `trees` and `conditions`.
    """
    moment_assumptions = tuple(
        assumption for condition in conditions if (assumption := _parse_moment_assumption(condition, shapes))
    )
    random_symbols = {
        *assumptions.random,
        *(variable.symbol for assumption in moment_assumptions for variable in assumption.variables),
    }
    # If the entries q_i are random, the vector q is random too.
    random_symbols.update(
        Symbol(symbol.name) for symbol in assumptions.random if Symbol(symbol.name) in shapes.declared
    )
    if not assumptions.random:
        random_symbols.update(_infer_random_symbols([*trees, *conditions], count_symbols))
    return RandomVariableModel(
        frozenset(random_symbols), assumptions.independent, assumptions.identical, moment_assumptions
    )


def _infer_random_symbols(trees: Sequence[Node], count_symbols: Collection[Symbol]) -> Iterator[Symbol]:
    """Yield the symbols that occur only inside moments in `trees`, excluding `count_symbols`.

    Within each moment, uppercase names take precedence over the others.
    """

    def iter_names_outside_moments(node: Node) -> Iterator[str]:
        if isinstance(node, Symbol):
            yield node.name
        for child in () if isinstance(node, Moment) else iter_children(node):
            yield from iter_names_outside_moments(child)

    deterministic_names = {name for tree in trees for name in iter_names_outside_moments(tree)}
    for moment in (subtree for tree in trees for subtree in walk_tree(tree) if isinstance(subtree, Moment)):
        moment_symbols = get_free_symbols(moment)
        candidates = [
            symbol
            for symbol in moment_symbols
            if symbol.name not in deterministic_names and symbol not in count_symbols
        ]
        candidates = [symbol for symbol in candidates if symbol.name[0].isupper() or symbol.name == "xi"] or candidates
        yield from (
            Symbol(symbol.name) for symbol in candidates or (moment_symbols if len(moment_symbols) == 1 else ())
        )


def _get_group_label(group: frozenset[Symbol], variable: RandomVariable) -> object:
    """Return a label for the member of `group` that contains `variable`, or `None` if no member does."""
    indexed_symbol = Symbol(variable.symbol.name, variable.symbol.indices + variable.entry)
    for pattern in sorted(group, key=repr):
        if matches_symbol(pattern, indexed_symbol):
            is_entire_array = not pattern.indices and (len(group) > 1 or bool(variable.symbol.indices))
            index_count = (
                len(variable.symbol.indices) if is_entire_array else len(pattern.indices) or len(indexed_symbol.indices)
            )
            return indexed_symbol.name, indexed_symbol.indices[:index_count]
    return None


def _parse_moment_assumption(condition: Node, shapes: Shapes) -> MomentAssumption | None:
    """Return the moment assumption that `condition` states, or `None` if it states none."""
    if not isinstance(condition, Compare) or condition.operators != ("=",):
        return None
    for moment, value in (condition.operands, condition.operands[::-1]):
        if isinstance(moment, Moment):
            statistic, operands = _classify_moment(moment)
            variables = tuple(variable for operand in operands if (variable := _to_random_variable(operand)))
            if statistic == "product" and _is_product_of_means(value, operands):
                statistic, value = "covariance", make_number(0)
            if len(variables) == len(operands) and moment not in walk_tree(value):
                return MomentAssumption(
                    statistic,
                    variables,
                    value,
                    condition,
                    shapes.infer_shape(value).is_matrix
                    or (value == make_number(0) and shapes.infer_shape(moment).is_matrix),
                )
    return None


def _is_product_of_means(value: Node, operands: tuple[Node, ...]) -> bool:
    """Return whether `value` is the product of the expectations of `operands`.

    E[XY] = E[X]E[Y] is stored as a covariance of 0, which can be used without knowing the means.
    """
    means = [Moment("E", (operand,)) for operand in operands]
    return isinstance(value, Multiply) and list(value.factors) in (means, means[::-1])


def _classify_moment(moment: Moment) -> tuple[Statistic, tuple[Node, ...]]:
    """Return the statistic that `moment` computes, and its operands."""
    if moment.operator != "E":
        return "covariance", (moment.arguments[0], moment.arguments[-1])
    match moment.arguments[0]:
        case Power(base, exponent) if exponent == make_number(2):
            return "product", (base, base)
        case Multiply((first, second)) | MatrixProduct((first, Call("transpose", (second,)))):
            return "product", (first, second)
    return "mean", moment.arguments


def _to_random_variable(node: Node) -> RandomVariable | None:
    match node:
        case Symbol():
            return RandomVariable(node)
        case Call("entry", (Symbol() as array, *entry)):
            return RandomVariable(array, tuple(entry))
    return None


def _instantiate_assumption(assumption: MomentAssumption, actual: Sequence[RandomVariable]) -> Node | None:
    """Return the value that `assumption` gives for the variables `actual`, or `None` if they do not match it."""
    bindings: dict[Node, Node] = {}
    for pattern, instance in zip(assumption.variables, actual, strict=True):
        if not matches_symbol(pattern.symbol, instance.symbol):
            return None
        pairs = [*zip(pattern.symbol.indices, instance.symbol.indices, strict=False)]
        for index, value in [*pairs, *zip(pattern.entry, instance.entry, strict=False)]:
            if (bindings.setdefault(index, value) if is_generic_index(index) else index) != value:
                return None
    # Cov(x_i, x_j) applies to two distinct members of a family, and Var(x) to one member.
    is_single_variable = [
        len({variable.symbol for variable in variables}) == 1 for variables in (assumption.variables, actual)
    ]
    if assumption.variables[0].entry:
        is_single_variable = [len(set(variables)) == 1 for variables in (assumption.variables, actual)]
    if is_single_variable[0] != is_single_variable[1]:
        return None
    entry = () if assumption.variables[0].entry else tuple(index for variable in actual for index in variable.entry)
    if len(entry) == 2 == len(actual) and not assumption.is_matrix:
        # E[x²], or a scalar variance for a vector, does not constrain the moment of two distinct entries.
        entry = entry[:1]
        if actual[0].entry != actual[1].entry:
            return None
    value = substitute_subtrees(assumption.value, bindings)
    return Call("entry", (value, *entry)) if entry else value
