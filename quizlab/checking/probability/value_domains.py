"""What a whole text says about the values of its random variables: events, classes, components and literals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.variables import (
    get_arguments,
    get_class_number,
    get_integer,
    get_stems,
    get_variable_stem,
    iter_variables,
)
from quizlab.expression.tree import (
    Apply,
    Call,
    Compare,
    Derivative,
    Divide,
    Expectation,
    Information,
    Integral,
    Logic,
    Node,
    Probability,
    Reduce,
    Symbol,
    iter_children,
    walk_tree,
)

_EVENT_LETTERS = frozenset("ABC")


@dataclass(frozen=True)
class ValueDomains:
    terms: tuple[Probability, ...]
    # The arguments of `terms`, the sampled variables and `operator_events`.
    events: tuple[Node, ...]
    # The variables and events that moments are conditioned on, and that entropies are taken of.
    operator_events: tuple[Node, ...]
    variable_stems: frozenset[str]
    random_symbols: frozenset[Symbol]
    reductions: tuple[Reduce, ...]
    integrals: tuple[Integral, ...]

    @cached_property
    def _domain_by_stem(self) -> frozendict[str, str]:
        """Maps each stem to its domain. X and k have the same domain after `P(X = k)`."""
        domains = {stem: stem for stem in self.variable_stems}
        for event in self.events:
            match event:
                case Compare((Symbol() as variable, Symbol() as value), ("=",)):
                    stems = get_variable_stem(variable), get_variable_stem(value)
                    kept, replaced = (domains.setdefault(stem, stem) for stem in stems)
                    domains = {stem: kept if domain == replaced else domain for stem, domain in domains.items()}
        return frozendict(domains)

    def get_domain(self, symbol: Symbol) -> str:
        """Return the domain of the values of `symbol`, or "" if it is a real number."""
        return self._domain_by_stem.get(get_variable_stem(symbol), "")

    @cached_property
    def _distinct_stems(self) -> frozenset[tuple[str, str]]:
        """The pairs of a letter and a stem whose members are different random variables, and not values of one."""
        pairs = set()
        for term in self.terms:
            stems = [get_variable_stem(symbol) for symbol in dict.fromkeys(iter_variables(get_arguments(term)))]
            pairs |= {(get_variable_stem(term.name), stem) for stem in stems if stems.count(stem) > 1}
        members = defaultdict(set)
        for symbol in self.random_symbols:
            members[get_variable_stem(symbol)].add((symbol.name.lower(), symbol.indices))
        stems = [*(stem for stem, symbols in members.items() if len(symbols) > 1), *self.vector_stems]
        return frozenset(pairs | {("", stem) for stem in stems})

    def has_distinct_members(self, letter: str, stem: str) -> bool:
        """Return whether x_1 and x_2 are two random variables in the distribution `letter`, if `stem` is x."""
        return not self._distinct_stems.isdisjoint([(letter, stem), ("", stem)])

    @cached_property
    def vector_stems(self) -> frozenset[str]:
        """The stems that occur both as a whole and by component, as in `p(x) = Π_i p(x_i)`."""
        targets = [symbol for term in self.terms for symbol in iter_variables(term.targets)]
        products = [node.body for node in self.reductions]
        inner_terms = iter_nodes(Probability, *products)
        components = [symbol for term in inner_terms for symbol in iter_variables(term.targets) if symbol.indices]
        wholes = get_stems(symbol for symbol in targets if not symbol.indices)
        return (wholes & get_stems(components)) - self.enumerated_stems

    @cached_property
    def enumerated_stems(self) -> frozenset[str]:
        """The stems whose members are all the values of one variable, as in `Σ_k p(x|C_k) p(C_k)`."""
        stems = set()
        for node in self.reductions:
            for term in _iter_weights(node.body) if node.operator == "sum" else ():
                values = [item.operands[-1] if isinstance(item, Compare) else item for item in term.targets]
                members = [item for item in values if isinstance(item, Symbol) and item.indices == (node.index,)]
                bound = {inner.index for inner in iter_nodes(Reduce, node.body)}
                bound |= {inner.variable for inner in iter_nodes(Integral, node.body)}
                uses_index_once = sum(item == node.index for item in walk_tree(term)) == 1
                if len(members) == 1 and uses_index_once and members[0] not in bound:
                    stems.add(get_variable_stem(members[0]))
        return frozenset(stems)

    @cached_property
    def event_stems(self) -> frozenset[str]:
        """The stems of the events, which are either true or false."""
        combined = get_stems(event for event in self.events if isinstance(event, Logic) and not _has_compare(event))
        bound = [node.index for node in self.reductions]
        bound += [node.variable for node in self.integrals]
        others = [*bound, *self.random_symbols, *(symbol for symbol in iter_variables(self.events) if symbol.indices)]
        letters = get_stems(symbol for symbol in iter_variables(self.events) if symbol.name in _EVENT_LETTERS)
        return combined | (letters - get_stems(others) - get_stems(self._iter_lowercase_arguments()))

    def _iter_lowercase_arguments(self) -> Iterator[Symbol]:
        return (symbol for symbol in iter_variables(self.events) if symbol.name[0].islower())

    @cached_property
    def class_stems(self) -> frozenset[str]:
        """The stems whose numbered members are the classes of a partition, as in `p(x|C_1)` and `p(x|C_2)`."""
        conditions = iter_variables(event for term in self.terms for event in term.conditions)
        return frozenset(
            stem
            for symbol in conditions
            if get_class_number(symbol) is not None and (symbol.name[0].isupper() or symbol.name in ("c", "omega"))
            if not self.has_distinct_members("p", stem := get_variable_stem(symbol)) and stem not in self.event_stems
        )

    @cached_property
    def literals(self) -> frozendict[str, tuple[int, ...]]:
        """The integer values that the text mentions in each domain."""
        values: dict[str, set[int]] = defaultdict(set)
        for event in self.events:
            for symbol in iter_variables([event]):
                stem = get_variable_stem(symbol)
                value = get_integer(event.operands[1]) if isinstance(event, Compare) else None
                value = get_class_number(symbol) if stem in self.class_stems else value
                values[self.get_domain(symbol)] |= {0, 1} if stem in self.event_stems else {value} - {None}  # type: ignore[arg-type]
        return frozendict({domain: tuple(sorted(items)) for domain, items in values.items() if items})

    @cached_property
    def closed_domains(self) -> frozendict[str, tuple[int, ...]]:
        """The domains whose values are all mentioned: 0 and 1, −1 and 1, or consecutive cases of a condition."""
        conditions = [*self.operator_events, *(event for term in self.terms for event in term.conditions)]
        case_domains = set(map(self.get_domain, iter_variables(conditions)))
        return frozendict(
            {
                domain: values
                for domain, values in self.literals.items()
                if values in ((0, 1), (-1, 1))
                or (
                    domain in case_domains
                    and len(values) > 1
                    and values[0] in (0, 1)
                    and values[-1] - values[0] < len(values)
                )
            }
        )


def _has_compare(event: Node) -> bool:
    return any(iter_nodes(Compare, event))


def _iter_weights(node: Node) -> Iterator[Probability]:
    """Yield the probabilities in `node` that are outside every function and denominator."""
    if isinstance(node, Probability):
        yield node
    elif not isinstance(node, (Call, Apply, Derivative, Expectation, Information)):
        for child in [node.numerator] if isinstance(node, Divide) else iter_children(node):
            yield from _iter_weights(child)
