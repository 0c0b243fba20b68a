"""Sorts the premises of a claim by how they are used: substituted, built into the joint tables, or tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from quizlab.checking.numeric.constraints import iter_conjuncts
from quizlab.checking.probability.decision_process import find_default_definition
from quizlab.checking.probability.families import Families
from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.variables import get_arguments, get_stems, get_variable_stem, iter_variables
from quizlab.expression.equations import get_symbol_names, is_equation
from quizlab.expression.tree import Apply, Compare, Derivative, Logic, Multiply, Node, Probability, Symbol
from quizlab.notation.assumptions import Assumptions
from quizlab.notation.derivations.probability_roles import is_mean_of_objective
from quizlab.notation.probability.independence import Independence


@dataclass
class Premises:
    families: Families
    # Maps a symbol, or the name of a function, to its parameters and its value.
    definitions: dict[Symbol, tuple[tuple[Node, ...], Node]] = field(default_factory=dict)
    # The values of the derivatives and means of undefined objectives, such as `∇J(θ)` and `E[L]`.
    named_values: dict[Node, Node] = field(default_factory=dict)
    # The densities that are given by a formula, such as `q(z) = p(z|x)`.
    specifications: list[tuple[Probability, Node]] = field(default_factory=list)
    independences: list[tuple[str, Independence[Symbol]]] = field(default_factory=list)
    constraints: list[Node] = field(default_factory=list)

    def is_recursive(self, name: Symbol) -> bool:
        return name in self.definitions and self._depends_on(self.definitions[name][1], name, set())

    def _depends_on(self, value: Node, name: Symbol, visited: set[Symbol]) -> bool:
        for symbol in iter_nodes(Symbol, value):
            if symbol == name:
                return True
            if symbol in self.definitions and symbol not in visited:
                visited.add(symbol)
                if self._depends_on(self.definitions[symbol][1], name, visited):
                    return True
        return False

    def add_premise(self, premise: Node) -> None:
        if is_equation(premise):
            left, right = premise.operands
            if self._add_density_equation(left, right) or self._define(left, right) or self._define(right, left):
                return
        self.constraints.append(premise)

    def _define(self, subject: Node, value: Node) -> bool:
        signature = self.families.signature
        if isinstance(subject, Derivative):
            name = subject.body.function if isinstance(subject.body, Apply) else subject.body
            is_undefined = isinstance(name, Symbol) and name not in self.definitions
            return is_undefined and self.named_values.setdefault(subject, value) is value
        if is_mean_of_objective(subject):
            return self.named_values.setdefault(subject, value) is value
        # In a decision process, a recursion for a value function is a consequence of its conventional definition.
        is_value = signature.is_decision_process and isinstance(subject, Apply) and find_default_definition(subject)
        if is_value and {"gamma", "G"} <= get_symbol_names(value):
            return False
        name, parameters = (subject.function, subject.arguments) if isinstance(subject, Apply) else (subject, ())
        if not isinstance(name, Symbol) or name in self.definitions or (isinstance(subject, Apply) and subject.order):
            return False
        # The reader expands the function D in `V(G, D)` to D(x), if D is defined.
        parameters = tuple(
            item.function
            if isinstance(item, Apply) and item.function in self.definitions and len(parameters) > 1
            else item
            for item in parameters
        )
        if not all(isinstance(item, Symbol) for item in parameters) or len(set(parameters)) < len(parameters):
            return False
        is_argument = any(name in iter_variables(get_arguments(term)) for term in signature.terms)
        may_recur = bool(parameters) and not signature.is_decision_process
        if is_argument or (not may_recur and self._depends_on(value, name, set())):
            return False
        self.definitions[name] = parameters, value
        return True

    def _add_density_equation(self, left: Node, right: Node) -> bool:
        if not isinstance(left, Probability):
            return False
        if (statements := self._find_factorization(left, right)) is not None:
            self.independences += [(self.families.split_term(left).letter, item) for item in statements]
            return True
        signature, term = self.families.signature, self.families.split_term(left)
        arguments = (*term.targets, *term.conditions)
        is_generic = all(isinstance(item, Symbol) for item in arguments) and get_stems(arguments).isdisjoint(
            signature.domains.event_stems | signature.domains.class_stems
        )
        others = [self.families.split_term(other) for other in iter_nodes(Probability, right)]
        is_composite = not get_stems(term.targets).isdisjoint({"tau", *signature.domains.vector_stems})
        is_specified = any(self.families.split_term(other).shape == term.shape for other, _ in self.specifications)
        if not is_generic or is_specified or (not is_composite and any(item.letter == term.letter for item in others)):
            return False
        self.specifications.append((left, right))
        return True

    def _find_factorization(self, left: Probability, right: Node) -> list[Independence[Symbol]] | None:
        """Return the statements that `left = right` makes if `right` is the chain rule with conditions omitted."""
        term = self.families.split_term(left)
        nodes = right.factors if isinstance(right, Multiply) else (right,)
        factors = [self.families.split_term(node) for node in nodes if isinstance(node, Probability)]
        targets = [target for factor in factors for target in factor.targets]
        events = (*term.targets, *term.conditions)
        if len(factors) < len(nodes) or len(targets) != len(term.targets) or set(targets) != set(term.targets):
            return None
        if any(factor.letter != term.letter for factor in factors) or not all(map(self._is_generic, events)):
            return None
        known, statements = list(term.conditions), []
        while factors:
            factor = next((item for item in factors if set(item.conditions) <= set(known)), None)
            if factor is None:
                return None
            if omitted := tuple(iter_variables(item for item in known if item not in factor.conditions)):
                groups = tuple(iter_variables(factor.targets)), omitted
                statements.append(Independence(groups, tuple(iter_variables(factor.conditions))))
            factors.remove(factor)
            known += factor.targets
        return statements

    def _is_generic(self, event: Node) -> bool:
        """Return whether an equation about `event` covers every value of its variable.

        It does for a symbolic value. It does not for a condition that is one event, which says nothing of its
        complement.
        """
        if isinstance(event, Compare):
            return event.operators == ("=",) and isinstance(event.operands[1], Symbol)
        signature = self.families.signature
        return (
            isinstance(event, Symbol)
            and get_variable_stem(event) not in signature.domains.event_stems | signature.domains.class_stems
        )


def sort_premises(premises: Sequence[Node], assumptions: Assumptions, families: Families) -> Premises:
    result = Premises(families)
    for premise in (*assumptions.conditions, *premises):
        for condition in _iter_conditions(premise):
            result.add_premise(condition)
    statements = [
        Independence(tuple((symbol,) for symbol in sorted(group, key=str))) for group in assumptions.independent
    ]
    result.independences += [
        (families.default_letter, statement) for statement in (*statements, *assumptions.conditionally_independent)
    ]
    return result


def _iter_conditions(premise: Node) -> Iterator[Node]:
    """Yield the conjuncts of `premise`, other than those of the form `x = x`, which say that x is defined."""
    for condition in iter_conjuncts(premise):
        if isinstance(condition, Logic) or not (is_equation(condition) and len(set(condition.operands)) == 1):
            yield condition
