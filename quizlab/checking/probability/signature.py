"""What a whole text says about its random variables, so that each of its lines is interpreted alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.thresholds import has_threshold, iter_thresholds, rewrite_thresholds
from quizlab.checking.probability.value_domains import ValueDomains
from quizlab.checking.probability.variables import (
    INDEX_NAMES,
    PARAMETER_STEMS,
    get_arguments,
    get_stems,
    get_variable_stem,
    iter_variables,
)
from quizlab.expression.traversal import get_free_symbols, has_probability, iter_comparisons
from quizlab.expression.tree import (
    TWO,
    Apply,
    Call,
    Compare,
    Derivative,
    Divide,
    Expectation,
    Information,
    Integral,
    Moment,
    Node,
    Probability,
    Reduce,
    Symbol,
    iter_children,
    walk_tree,
)
from quizlab.notation.assumptions import Assumptions
from quizlab.notation.names import get_stem

_RANDOM_BY_DEFAULT = frozenset({*"xyztuvr", "epsilon"})
_SAMPLE_NAMES = frozenset({*"xyzuvrXYGR", "epsilon"})
_CONSTANT_NAMES = frozenset("abc")


def build_signature(trees: Sequence[Node], assumptions: Assumptions) -> Signature | None:
    """Return the signature of `trees`, or `None` if they are not probabilistic."""
    if not has_probability(*trees):
        return None
    trees = (*trees, *assumptions.conditions)
    if not has_threshold(*trees):
        return Signature(trees, assumptions.random)
    symbols = set(iter_nodes(Symbol, *trees))
    return Signature(tuple(rewrite_thresholds(tree, symbols) for tree in trees), assumptions.random, True)


@dataclass(frozen=True)
class Signature:
    trees: tuple[Node, ...]
    declared_random: frozenset[Symbol]
    # Whether the text has events that are inequalities. In `trees` they are indicators.
    has_thresholds: bool = False

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(self.trees)

    @cached_property
    def _nodes(self) -> tuple[Node, ...]:
        return tuple(node for tree in self.trees for node in walk_tree(tree))

    def select_nodes[Kind: Node](self, kind: type[Kind]) -> list[Kind]:
        return [node for node in self._nodes if isinstance(node, kind)]

    @cached_property
    def terms(self) -> tuple[Probability, ...]:
        """The distinct probabilities that are written with their variables."""
        return tuple(dict.fromkeys(term for term in self.select_nodes(Probability) if term.targets))

    @cached_property
    def distributions(self) -> frozenset[str]:
        """The stems of the names of distributions."""
        names = [term.name for term in self.select_nodes(Probability)]
        operands = [node.distribution for node in self.select_nodes(Expectation)]
        for node in self.select_nodes(Information):
            is_divergence = node.operator in ("KL", "JS")
            symbols = [symbol for item in (*node.first, *node.second) for symbol in get_free_symbols(item)]
            operands += node.first + node.second if is_divergence else []
            names += [symbol for symbol in symbols if get_variable_stem(symbol) in ("p", "q", "pi")]
        return frozenset(get_stem(name.name) for name in (*names, *operands) if isinstance(name, Symbol))

    def is_distribution(self, node: Node) -> bool:
        return isinstance(node, Symbol) and get_stem(node.name) in self.distributions and "tilde" not in node.name

    @cached_property
    def _operator_events(self) -> tuple[Node, ...]:
        """The variables and events that moments are conditioned on, and that entropies are taken of."""
        events = [event for node in self.select_nodes(Expectation) for event in node.conditions]
        for node in self.select_nodes(Information):
            if node.operator in ("H", "I"):
                events += [*node.first, *node.second, *node.conditions]
        return tuple(event for event in events if not self.is_distribution(event))

    @cached_property
    def _events(self) -> tuple[Node, ...]:
        sampled = [variable for node in self.select_nodes(Expectation) for variable in node.variables]
        return (*self._operator_events, *sampled, *(item for term in self.terms for item in get_arguments(term)))

    @cached_property
    def parameter_stems(self) -> frozenset[str]:
        """The conventional parameters that have no distribution of their own."""
        targets = get_stems(target for term in self.terms for target in term.targets)
        sampled = get_stems(variable for node in self.select_nodes(Expectation) for variable in node.variables)
        random = [symbol for symbol in (*self.declared_random, *self._lone_operands) if "_hat" not in symbol.name]
        return PARAMETER_STEMS - targets - sampled - get_stems(random)

    @cached_property
    def _plain_moment_operands(self) -> tuple[Node, ...]:
        moments = [node for node in self.select_nodes(Expectation) if not (node.variables or node.distribution)]
        plain: list[Moment | Expectation] = [*self.select_nodes(Moment), *moments]
        return tuple(operand for node in plain for operand in node.arguments)

    @cached_property
    def _lone_operands(self) -> frozenset[Symbol]:
        """The symbols that are alone in a moment, as θ is in `E[θ|x]`. Unless others are declared, they are random."""
        symbol_sets = [set(self._iter_value_symbols(operand)) for operand in self._plain_moment_operands]
        lone = {symbol for symbols in symbol_sets if len(symbols) == 1 for symbol in symbols}
        return frozenset(symbol for symbol in lone if not self.declared_random and symbol.name not in _CONSTANT_NAMES)

    @cached_property
    def _argument_stems(self) -> frozenset[str]:
        stems = get_stems(self._events) - self.parameter_stems
        # A density that is written only as `p` is a density of the variable that it averages over, or else of x.
        operands = [operand for node in self.select_nodes(Expectation) for operand in node.arguments]
        return stems or get_stems(iter_nodes(Symbol, *operands)) & {"x", "y", "z", "tau"} or frozenset("x")

    @cached_property
    def variable_stems(self) -> frozenset[str]:
        return self._argument_stems | get_stems(self.random_symbols)

    @cached_property
    def random_symbols(self) -> frozenset[Symbol]:
        """The symbols that a moment with no subscript averages over."""
        stated = {*self.declared_random, *iter_variables(self._operator_events)}
        stated |= {symbol for event in self._events if isinstance(event, Compare) for symbol in iter_variables([event])}
        definitions = [node.operands for tree in self.trees for node in iter_comparisons(tree)]
        symbols = {symbol for body in self._plain_moment_operands for symbol in self._iter_value_symbols(body)}
        defined = [right for left, right in definitions if left in symbols and not _has_operator(right)]
        symbols.update(symbol for value in defined for symbol in self._iter_value_symbols(value))
        capitals = {get_variable_stem(symbol) for symbol in (*stated, *symbols) if symbol.name[0].isupper()}
        values = {item.operands[1] for item in self._events if isinstance(item, Compare) and item.operators == ("=",)}
        thresholds = {
            symbol
            for event in iter_thresholds(*self.trees)
            for symbol in get_free_symbols(event)
            if symbol.name in ("t", "epsilon") or (capitals and symbol.name in _RANDOM_BY_DEFAULT)
        }

        def is_random(symbol: Symbol) -> bool:
            stem = get_variable_stem(symbol)
            if symbol.name[0].islower() and (stem in capitals or symbol in values or symbol in thresholds):
                return False
            is_conventional = (symbol.name[0].isupper() and stem not in "nkc") or stem in _RANDOM_BY_DEFAULT
            is_default = not self.declared_random and (is_conventional or symbol.name.endswith("_hat"))
            return stem in self._argument_stems or is_default or symbol in self._lone_operands

        random = {*stated, *filter(is_random, symbols)}
        return frozenset(
            symbol
            for symbol in random
            if get_variable_stem(symbol) not in self.parameter_stems or "_hat" in symbol.name
        )

    def has_ambiguous_symbol(self, mean: Expectation, density: Probability) -> bool:
        """Return whether `mean` has a symbol that may be random or constant, as a may in `E_π[a b]`.

        `density` is the completed subscript of `mean`. Its variables are a guess unless the text writes them.
        """
        if any(get_stems(term.targets) == get_stems(density.targets) for term in self.terms):
            return False
        (body,) = mean.arguments
        symbols = set(self._iter_value_symbols(body)).intersection(get_free_symbols(body))
        if self.declared_random:
            symbols &= self.declared_random
        elif get_stems(density.targets) == {"x"} and Symbol("x") in symbols:
            # Beside x, the first letters of the alphabet are coefficients.
            symbols -= set(map(Symbol, _CONSTANT_NAMES))
        arguments = [item for term in (density, *self.terms) for item in get_arguments(term)]
        return not get_stems(symbols) <= get_stems((*arguments, *mean.conditions))

    @cached_property
    def sample_symbols(self) -> frozenset[Symbol]:
        """The symbols in a subscripted mean that are declared or named like random variables, with no distribution."""
        means = [node for node in self.select_nodes(Expectation) if node.variables or node.distribution]
        events = [item for term in self.terms for item in get_arguments(term)]
        stems = get_stems((*events, *self._operator_events))
        return frozenset(
            symbol
            for mean in means
            for symbol in self._iter_value_symbols(mean.arguments[0])
            if symbol in self.declared_random or (not self.declared_random and symbol.name in _SAMPLE_NAMES)
            if get_variable_stem(symbol) not in stems | get_stems(mean.variables)
            # The test point of `E_D[f(x; D)]` is fixed.
            if symbol in self.declared_random or mean.variables != (Symbol("D"),)
        )

    def _iter_value_symbols(self, node: Node) -> Iterator[Symbol]:
        """Yield the symbols of `node` other than the names of functions and distributions, and their indices."""
        if isinstance(node, Symbol):
            yield from () if self.is_distribution(node) or node.name in self.function_arguments else (node,)
        else:
            for child in node.arguments if isinstance(node, Apply) else iter_children(node):
                yield from self._iter_value_symbols(child)

    @cached_property
    def function_arguments(self) -> frozendict[str, tuple[Node, ...]]:
        """The first arguments of each function, which a bare `f` or `J` stands for."""
        calls = reversed(self.select_nodes(Apply))
        return frozendict({call.function.name: call.arguments for call in calls})

    @cached_property
    def is_decision_process(self) -> bool:
        """Whether a moment is conditioned on the state at time t."""
        return any(
            get_variable_stem(symbol) == "s" and symbol.indices and Symbol("t") in walk_tree(symbol)
            for symbol in iter_variables(self._operator_events)
        ) and ("tau" not in self._argument_stems)

    @cached_property
    def domains(self) -> ValueDomains:
        return ValueDomains(
            self.terms,
            self._events,
            self._operator_events,
            self.variable_stems,
            self.random_symbols,
            tuple(self.select_nodes(Reduce)),
            tuple(self.select_nodes(Integral)),
        )

    @cached_property
    def index_bounds(self) -> frozendict[Symbol, frozenset[tuple[Node | None, Node | None]]]:
        """The bounds that each variable of a sum or an integral is written with."""
        bounds = defaultdict(set)
        for node in self._nodes:
            if isinstance(node, (Reduce, Integral)) and node.upper is not None:
                bounds[node.index if isinstance(node, Reduce) else node.variable].add((node.lower, node.upper))
        return frozendict({variable: frozenset(items) for variable, items in bounds.items()})

    @cached_property
    def integers(self) -> frozenset[str]:
        limits = [limit for node in self.select_nodes(Reduce) for limit in (node.lower, node.upper) if limit]
        counts = {symbol.name for limit in limits for symbol in get_free_symbols(limit)}
        indices = {index.name for symbol in self.select_nodes(Symbol) for index in iter_nodes(Symbol, *symbol.indices)}
        return frozenset(counts | (indices & INDEX_NAMES))

    @cached_property
    def uses_bits(self) -> bool:
        """Whether the text takes logarithms of probabilities to base 2, and so measures entropy in bits."""
        return any(
            node.denominator == Call("log", (TWO,)) and has_probability(node.numerator)
            for node in self.select_nodes(Divide)
        )

    @cached_property
    def gradient_variable(self) -> Symbol:
        """The variable of a `∇` that has no subscript."""
        written = [node.variable for node in self.select_nodes(Derivative) if node.variable]
        parameters = [symbol for symbol in self.select_nodes(Symbol) if symbol.name in ("theta", "phi", "w")]
        return next((symbol for symbol in (*written, *parameters) if not symbol.indices), Symbol("theta"))


def _has_operator(node: Node) -> bool:
    return any(isinstance(item, (Moment, Expectation, Reduce, Integral, Probability)) for item in walk_tree(node))
