"""Lowers a probability of variables and events to a ratio of marginals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability import decision_process
from quizlab.checking.probability.environment import Environment
from quizlab.checking.probability.families import Term
from quizlab.checking.probability.lowerer import Lowerer
from quizlab.checking.probability.terms import (
    Mass,
    Unknown,
)
from quizlab.checking.probability.variables import (
    PROCESS_STEMS,
    get_class_number,
    get_integer,
    get_stems,
    get_variable_stem,
    iter_variables,
)
from quizlab.expression import tree
from quizlab.expression.builders import make_quotient, make_sum, to_tree
from quizlab.expression.tree import ONE, Compare, Logic, Node, Symbol
from quizlab.notation.names import get_stem

_MAX_EVENT_COUNT = 5


@dataclass(frozen=True)
class MarginalLowering:
    lowerer: Lowerer

    def lower_term(self, term: Term, environment: Environment, *, is_implicit: bool = False) -> Node:
        """Lower a conditional probability to a ratio of marginals. It `is_implicit` if a moment implies it."""
        families = self.lowerer.families
        is_mixed = term.letter in families.mixed_letters
        omitted = families.get_omitted_parameters(term)
        if omitted and (self.lowerer.reading.merges_parameters or (is_implicit and not is_mixed)):
            self.lowerer.is_faithful &= not families.has_several_values(term.letter)
        else:
            omitted = {}
        term = replace(
            term, parameters=frozendict({**families.get_implicit_parameters(term), **omitted, **term.parameters})
        )
        if self.lowerer.signature.is_decision_process:
            if term.letter not in ("p", "pi"):
                raise ProofAbortedError
            term = replace(term, letter="p")
        joint = self._lower_events(term, (*term.targets, *term.conditions), environment)
        return make_quotient(joint, self._lower_events(term, term.conditions, environment))

    def _lower_events(self, term: Term, events: Sequence[Node], environment: Environment) -> Node:
        """Return the probability that all of `events` occur, in the joint distribution of `term`."""
        if not events:
            return ONE
        formulas = [event for event in events if self._is_proposition(event)]
        assignment: dict[Unknown, Node] = {}
        for event in events:
            if event not in formulas:
                variable, value = self._lower_assignment(term, event, environment)
                if assignment.setdefault(variable, value) != value:
                    raise ProofAbortedError
        names = list(dict.fromkeys(iter_variables(formulas)))
        if len(names) > _MAX_EVENT_COUNT:
            raise ProofAbortedError
        masses = []
        for truth_values in product((1, 0), repeat=len(names)):
            truths = dict(zip(names, truth_values, strict=True))
            if all(_evaluate_event(formula, truths) for formula in formulas):
                flags = {self._make_label(name, environment): to_tree(truth) for name, truth in truths.items()}
                masses.append(self._make_mass(term, {**assignment, **flags}, environment))
        return make_sum(*masses)

    def _is_proposition(self, event: Node) -> bool:
        is_event = isinstance(event, Symbol) and get_variable_stem(event) in self.lowerer.signature.domains.event_stems
        return is_event or isinstance(event, Logic)

    def _lower_assignment(self, term: Term, event: Node, environment: Environment) -> tuple[Unknown, Node]:
        if isinstance(event, Compare) and event.operators == ("=",):
            symbol, written_value = event.operands
        else:
            symbol = written_value = event
        if (
            not isinstance(symbol, Symbol)
            or self.lowerer.get_canonical_symbol(symbol, environment) in self.lowerer.premises.definitions
        ):
            raise ProofAbortedError
        variable = self.lower_variable(symbol, term, environment)
        is_class = (
            event is symbol
            and symbol not in environment.values
            and get_variable_stem(symbol) in self.lowerer.signature.domains.class_stems
        )
        literal = get_class_number(symbol) if is_class else get_integer(written_value)
        if literal is not None:
            return variable, to_tree(literal)
        value = (
            self.lowerer.lower_symbol(written_value, environment)
            if isinstance(written_value, Symbol)
            else written_value
        )
        if not isinstance(value, Unknown) or (value.domain or value.name) != variable.domain:
            raise ProofAbortedError
        return variable, value

    def lower_variable(self, symbol: Symbol, term: Term, environment: Environment) -> Unknown:
        """Return the random variable that `symbol` names as an argument of `term`."""
        signature, stem = self.lowerer.signature, get_variable_stem(symbol)
        if signature.is_decision_process and stem in PROCESS_STEMS:
            return self._make_label(decision_process.to_process_variable(symbol, environment.time_shift), Environment())
        if stem in signature.domains.event_stems:
            return self._make_label(symbol, environment)
        if not signature.domains.has_distinct_members(get_variable_stem(Symbol(term.letter)), stem):
            return Unknown(stem, signature.domains.get_domain(symbol))
        if self.lowerer.reading.shares_kernels and not symbol.indices:
            is_successor = symbol in term.targets and stem in get_stems(term.conditions)
            return Unknown(stem + "_prime" * is_successor, signature.domains.get_domain(symbol))
        return self._make_label(symbol, environment)

    def _make_label(self, symbol: Symbol, environment: Environment) -> Unknown:
        name = get_variable_stem(symbol) + symbol.name.removeprefix(get_stem(symbol.name))
        return Unknown(
            name,
            self.lowerer.signature.domains.get_domain(symbol) or name,
            self.lowerer.lower_arguments(symbol.indices, environment),
        )

    def _make_mass(self, term: Term, assignment: Mapping[Unknown, Node], environment: Environment) -> Node:
        stems = sorted(term.parameters)
        parameters = tuple(self.lowerer.lower(term.parameters[stem], environment) for stem in stems)
        for density, value in (
            self.lowerer.premises.specifications if self.lowerer.reading.applies_specifications else ()
        ):
            specified = self.lowerer.families.split_term(density)
            symbols = list(iter_variables((*specified.targets, *specified.conditions)))
            variables = {self.lower_variable(symbol, specified, environment): symbol for symbol in symbols}
            if specified.letter != term.letter or assignment.keys().isdisjoint(
                list(variables)[: len(specified.targets)]
            ):
                continue
            if variables.keys() != assignment.keys() or not specified.parameters.keys() <= term.parameters.keys():
                self.lowerer.is_faithful = False
                continue
            values = {symbol: assignment[variable] for variable, symbol in variables.items()}
            for stem, symbol_node in specified.parameters.items():
                if isinstance(symbol_node, Symbol):
                    values[symbol_node] = parameters[stems.index(stem)]
            inner = environment.bind(values)
            marginal = self._lower_events(replace(specified, parameters=term.parameters), specified.conditions, inner)
            return tree.Multiply((self.lowerer.lower(value, inner), marginal))
        return Mass(";".join([term.letter, *stems]), parameters, tuple(assignment), tuple(assignment.values()))


def _evaluate_event(event: Node, truths: Mapping[Symbol, int]) -> bool:
    if isinstance(event, Symbol):
        return bool(truths[event])
    if not isinstance(event, Logic):
        raise ProofAbortedError
    values = [_evaluate_event(operand, truths) for operand in event.operands]
    return {"and": all(values), "or": any(values), "not": not values[0]}[event.operator]
