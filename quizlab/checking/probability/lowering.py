"""Lowers a tree to sums of marginals. Notation with no such meaning raises `ProofAbortedError`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from quizlab.checking.algebra.budget import ProofAbortedError, ProofBudget
from quizlab.checking.probability import decision_process
from quizlab.checking.probability.environment import Environment
from quizlab.checking.probability.lowerer import Reading
from quizlab.checking.probability.marginals import MarginalLowering
from quizlab.checking.probability.operators import expand_operator, substitute_pushforward
from quizlab.checking.probability.premises import Premises
from quizlab.checking.probability.terms import (
    BOUND_PREFIX,
    Aggregate,
    Gradient,
    Mass,
    Nonnegative,
    Recursion,
    Unknown,
    iter_nodes,
)
from quizlab.checking.probability.variables import INDEX_NAMES, PROCESS_STEMS, get_integer, get_stems, get_variable_stem
from quizlab.expression import tree
from quizlab.expression.builders import make_call, to_tree
from quizlab.expression.traversal import get_free_symbols, substitute_subtrees
from quizlab.expression.tree import ONE, Apply, Compare, Logic, Node, Probability, Symbol, map_children, walk_tree
from quizlab.notation.derivations.probability_roles import OBJECTIVE_NAMES, TRAJECTORY
from quizlab.notation.names import MODEL_PARAMETER_NAMES, get_stem
from quizlab.notation.shapes.inference import SCALAR, Shapes

# A baseline, a cost and a reward have no parameters unless the text writes them.
_UNPARAMETERIZED_NAMES = ("b", "c", "r", "R")

FUNCTIONS = frozenset({"log", "exp", "sqrt", "sigmoid", "abs"})
_ELEMENTARY_TYPES = (
    tree.Add,
    tree.Multiply,
    tree.Divide,
    tree.Power,
    tree.Negate,
    tree.Piecewise,
    Compare,
    Logic,
    Nonnegative,
)
_COUNT_NAMES = frozenset("CKMNmn")
_MAX_NODE_COUNT = 6000
_MAX_EXPLICIT_TERM_COUNT = 6


@dataclass
class Lowering:
    premises: Premises
    shapes: Shapes
    reading: Reading
    # False once a convention that is not modelled could make a true claim fail on a table.
    is_faithful: bool = True
    recursions: dict[str, tuple[tuple[Unknown, ...], Node]] = field(default_factory=dict)
    budget: ProofBudget = field(default_factory=lambda: ProofBudget(_MAX_NODE_COUNT))
    _serial_numbers: count[int] = field(default_factory=count)

    def __post_init__(self) -> None:
        self.families = self.premises.families
        self.signature = self.families.signature

    def lower(self, node: Node, environment: Environment) -> Node:
        self.budget.consume_steps()
        if isinstance(node, (tree.Derivative, tree.Moment)) and node in self.premises.named_values:
            return self.lower(self.premises.named_values[node], environment)
        if self.signature.is_decision_process and (total_return := decision_process.match_return(node)):
            return self.lower(total_return, environment)
        match node:
            case tree.Number() | tree.Constant("e") | Unknown():
                return node
            case tree.Constant("pi"):
                return self.lower_symbol(Symbol("pi"), environment) if "pi" in self.signature.distributions else node
            case Symbol():
                is_array = self.shapes.get_symbol_shape(node) != SCALAR
                self.is_faithful &= not is_array
                return self.lower_symbol(node, environment)
            case Apply():
                return self._lower_call(node, environment)
            case Probability():
                density = self.complete_density(node, environment.implicit_variables)
                return MarginalLowering(self).lower_term(self.families.split_term(density), environment)
            case tree.Moment() | tree.Expectation() | tree.Information():
                return expand_operator(self, substitute_pushforward(node, self.signature), environment)
            case tree.Reduce() | tree.Integral():
                return self._lower_aggregate(substitute_pushforward(node, self.signature), environment)
            case tree.Extremum("max" | "min", _, (symbol,), None) if domain := self.signature.domains.get_domain(
                symbol
            ):
                return self._lower_extremum(node, symbol, domain, environment)
            case tree.Derivative():
                return self._lower_derivative(node, environment)
        if isinstance(node, _ELEMENTARY_TYPES) or (isinstance(node, tree.Call) and node.function in FUNCTIONS):
            return map_children(node, lambda child: self.lower(child, environment))
        raise ProofAbortedError

    def complete_density(self, reference: Node, variables: Sequence[Node], context: Sequence[Node] = ()) -> Probability:
        density, is_unique = self.families.complete_density(reference, variables, context)
        self.is_faithful &= is_unique
        return density

    def make_variable(self, domain: str) -> Unknown:
        return Unknown(f"{BOUND_PREFIX}{next(self._serial_numbers)}", domain)

    def bind_samples(self, body: Node, targets: Sequence[Node], environment: Environment) -> Environment:
        """Bind each symbol of `body` that may vary with `targets` to an unknown function of them.

        What holds for every function also holds for a constant, but a counterexample shows nothing.
        """
        candidates = self.signature.sample_symbols if self.reading.has_dependent_samples else ()
        inner_stems = get_stems(item for mean in iter_nodes(tree.Expectation, body) for item in mean.variables)
        symbols = [
            symbol
            for symbol in get_free_symbols(body)
            if symbol in candidates and symbol not in self.premises.definitions
            if symbol not in environment.values and get_variable_stem(symbol) not in inner_stems
        ]
        self.is_faithful &= not symbols
        arguments = tuple(self.lower(target, environment) for target in targets if symbols)
        return environment.bind({symbol: Unknown(f"{symbol!r}()", "", arguments) for symbol in symbols})

    def get_canonical_symbol(self, symbol: Symbol, environment: Environment) -> Symbol:
        if self.signature.is_decision_process and decision_process.is_process_variable(symbol):
            return decision_process.to_process_variable(symbol, environment.time_shift)
        return symbol

    def lower_symbol(self, symbol: Symbol, environment: Environment) -> Node:
        symbol, signature = self.get_canonical_symbol(symbol, environment), self.signature
        if symbol in environment.values:
            return environment.values[symbol]
        if symbol in self.premises.definitions:
            parameters, value = self.premises.definitions[symbol]
            return self.lower(Apply(symbol, parameters) if parameters else value, environment)
        if signature.is_distribution(symbol):
            return self.lower(self.complete_density(symbol, environment.implicit_variables), environment)
        if symbol.name in signature.function_arguments and not signature.domains.get_domain(symbol):
            return self._lower_call(Apply(symbol, signature.function_arguments[symbol.name]), environment)
        self.is_faithful &= get_stem(symbol.name) not in OBJECTIVE_NAMES or bool(signature.domains.get_domain(symbol))
        self.is_faithful &= symbol.name not in ("const", "constant")
        indices = self.lower_arguments(symbol.indices, environment)
        if "tau" in signature.variable_stems and indices and symbol.name.lower() in PROCESS_STEMS:
            indices = (self.lower_symbol(TRAJECTORY, environment), *indices)
        return Unknown(symbol.name, signature.domains.get_domain(symbol), indices)

    def lower_arguments(self, arguments: Sequence[Node], environment: Environment) -> tuple[Node, ...]:
        """Lower the arguments or indices of a function. A distribution among them stands for its parameters."""
        lowered: list[Node] = []
        for argument in arguments:
            if isinstance(argument, Symbol) and (argument.name == "pi" or self.signature.is_distribution(argument)):
                terms = [self.families.split_term(term) for term in self.signature.terms]
                related = [term for term in terms if term.letter == get_variable_stem(argument)]
                parameters = [{**term.parameters, **self.families.get_implicit_parameters(term)} for term in related]
                values = argument.indices or dict.fromkeys(value for item in parameters for value in item.values())
                lowered += [Unknown(f"{argument.name}()"), *(self.lower(value, environment) for value in values)]
            elif isinstance(argument, Symbol):
                lowered.append(self.lower_symbol(argument, environment))
            else:
                lowered.append(self.lower(argument, environment))
        return tuple(lowered)

    def _lower_call(self, call: Apply, environment: Environment) -> Node:
        signature, function = self.signature, call.function
        name, _, bar_index = function.name.partition("|")
        if call.order:
            raise ProofAbortedError
        if bar_index or any(term.name == function for term in signature.terms):
            split = int(bar_index or len(call.arguments))
            density = Probability(replace(function, name=name), call.arguments[:split], call.arguments[split:])
            return self.lower(density, environment)
        definition = self.premises.definitions.get(function)
        if definition is None and signature.is_decision_process:
            definition = decision_process.find_default_definition(call)
        if definition is None:
            # An undefined objective or value function has a meaning that the text does not give.
            has_meaning = get_stem(name) in OBJECTIVE_NAMES and any(map(signature.is_distribution, call.arguments))
            is_value = get_stem(name).lower() in "vqa" and get_stems(call.arguments[:1]) == {"s"}
            is_nested = any(isinstance(argument, Apply) for argument in call.arguments)
            self.is_faithful &= not (has_meaning or is_nested or (is_value and self._has_several_values()))
            self.is_faithful &= (
                name not in ("L", "ELBO", "J") or not get_stems(call.arguments) <= signature.parameter_stems
            )
            parameters = self._list_implicit_parameters(call)
            # The function may have the parameters, or the distribution, or both. Only a value function is certain to.
            self.is_faithful &= is_value or not parameters
            arguments = (*function.indices, *call.arguments, *parameters)
            return Unknown(f"{name}()", "", self.lower_arguments(arguments, environment))
        return self._instantiate_definition(call, *definition, environment)

    def _list_implicit_parameters(self, call: Apply) -> list[Symbol]:
        """Return the θ of each derivative of the function of `call`, such as `∇_θ Q(s, a)`, whose body lacks θ."""
        derivatives = self.signature.select_nodes(tree.Derivative)
        variables = dict.fromkeys(
            variable
            for node in derivatives
            if isinstance(node.body, Apply) and node.body.function == call.function
            if (variable := node.variable or self.signature.gradient_variable) not in walk_tree(node.body)
            if variable.name in (*MODEL_PARAMETER_NAMES, "w")
        )
        return [] if call.function.name in _UNPARAMETERIZED_NAMES else list(variables)

    def _has_several_values(self) -> bool:
        """Return whether the text has two undefined value functions, which are related by convention."""
        defined = {name.name for name in self.premises.definitions}
        names = {get_stem(name).lower() for name in self.signature.function_arguments.keys() - defined}
        return len(names & {"v", "q", "a"}) > 1

    def _instantiate_definition(
        self, call: Apply, parameters: Sequence[Node], value: Node, environment: Environment
    ) -> Node:
        if not parameters:
            return self.lower(value, environment)
        if len(parameters) != len(call.arguments):
            raise ProofAbortedError
        pairs = [
            (parameter, argument)
            for parameter, argument in zip(parameters, call.arguments, strict=True)
            if isinstance(parameter, Symbol)
        ]
        function_names = {*self.signature.function_arguments, "pi"}
        functionals = {
            parameter: argument.function if isinstance(argument, Apply) else argument
            for parameter, argument in pairs
            if self.signature.is_distribution(parameter) or parameter.name in function_names
        }
        if any(self.signature.is_distribution(old) and new != old for old, new in functionals.items()):
            raise ProofAbortedError
        values = {
            parameter: self.lower(argument, environment)
            for parameter, argument in pairs
            if parameter not in functionals
        }
        if self.premises.is_recursive(call.function):
            return self._lower_recursion(call.function, values, value)
        if self.signature.is_decision_process and isinstance(state := call.arguments[0], Symbol):
            shift = decision_process.get_time_offset(state) - decision_process.get_time_offset(pairs[0][0])
            environment = replace(environment, time_shift=environment.time_shift + shift)
        return self.lower(substitute_subtrees(value, functionals), environment.bind(values))

    def _lower_recursion(self, function: Symbol, arguments: Mapping[Symbol, Node], value: Node) -> Node:
        name = repr(function)
        if name not in self.recursions:
            variables = {symbol: self.make_variable(self.signature.domains.get_domain(symbol)) for symbol in arguments}
            self.recursions[name] = tuple(variables.values()), ONE
            self.recursions[name] = tuple(variables.values()), self.lower(value, Environment(variables))
        return Recursion(name, tuple(arguments.values()))

    def _lower_derivative(self, node: tree.Derivative, environment: Environment) -> Node:
        symbol = node.variable or self.signature.gradient_variable
        variable, body = self.lower_symbol(symbol, environment), self.lower(node.body, environment)
        is_plain = isinstance(variable, Unknown) and not variable.arguments
        # An undefined normalizer depends on the parameters.
        is_normalizer = node.body == make_call("log", Symbol("Z")) and Symbol("Z") not in self.premises.definitions
        if is_normalizer or (isinstance(body, Unknown) and not body.arguments):
            raise ProofAbortedError
        if isinstance(variable, Unknown) and not is_plain and variable.name.endswith("()"):
            # The derivative with respect to the value of a function at one point.
            if any(iter_nodes(Aggregate, body)):
                raise ProofAbortedError
        elif not is_plain:
            raise ProofAbortedError
        assert isinstance(variable, Unknown)
        # Integration by parts has no counterpart on a finite table.
        self.is_faithful &= not variable.name.startswith(BOUND_PREFIX)
        self.is_faithful &= not (self.families.mixed_letters - {"pi"}) or self.families.contrasts_parameters
        return Gradient(body, variable)

    def _lower_extremum(self, node: tree.Extremum, symbol: Symbol, domain: str, environment: Environment) -> Node:
        """Lower a maximum or a minimum over the values of a random variable, such as the actions."""
        variable = self.make_variable(domain)
        body = self.lower(node.body, environment.bind({symbol: variable}))
        if not _is_only_argument(body, variable):
            raise ProofAbortedError
        if node.operator == "max":
            return Aggregate("max", body, variable)
        return tree.Negate(Aggregate("max", tree.Negate(body), variable))

    def _lower_aggregate(self, node: Node, environment: Environment) -> Node:
        assert isinstance(node, (tree.Reduce, tree.Integral))
        signature, body = self.signature, node.body
        symbol = node.index if isinstance(node, tree.Reduce) else node.variable
        operator = node.operator if isinstance(node, tree.Reduce) else "sum"
        if operator != "sum" and operator != "product":
            raise ProofAbortedError
        first, last = (limit and get_integer(limit) for limit in (node.lower, node.upper))
        if isinstance(node, tree.Reduce) and isinstance(first, int) and isinstance(last, int):
            if not 0 <= last - first < _MAX_EXPLICIT_TERM_COUNT:
                raise ProofAbortedError
            self.is_faithful &= not signature.domains.enumerated_stems and not signature.domains.get_domain(symbol)
            terms = tuple(substitute_subtrees(body, {symbol: to_tree(index)}) for index in range(first, last + 1))
            return self.lower(tree.Add(terms) if operator == "sum" else tree.Multiply(terms), environment)
        member = self._find_enumerated_member(symbol, body) if operator == "sum" else None
        domain = signature.domains.get_domain(member or symbol)
        if isinstance(node, tree.Integral) or (node.upper is None and symbol.name not in INDEX_NAMES):
            domain = domain or get_variable_stem(symbol)
        if domain:
            self._require_whole_range(node, symbol)
            variable = self.make_variable(domain)
            inner = self.bind_samples(body, [member or symbol], environment.bind({member or symbol: variable}))
            lowered = self.lower(body, inner)
            if isinstance(node, tree.Integral) and not _is_weighted(lowered, variable):
                raise ProofAbortedError
            return Aggregate(operator, lowered, variable)
        written = [(node.lower, node.upper)] if node.upper else signature.index_bounds.get(symbol, ())
        lower, upper = next(iter(written)) if len(written) == 1 else (node.lower, None)
        bounds = self.lower(lower or ONE, environment), self.lower(upper, environment) if upper else Unknown("count()")
        variable = self.make_variable("")
        return Aggregate(operator, self.lower(body, environment.bind({symbol: variable})), variable, bounds)

    def _find_enumerated_member(self, index: Symbol, body: Node) -> Symbol | None:
        """Return the member such as C_k through which alone `body` depends on `index`, if it enumerates a domain."""
        members = [
            symbol
            for symbol in iter_nodes(Symbol, body)
            if symbol.indices == (index,) and get_variable_stem(symbol) in self.signature.domains.enumerated_stems
        ]
        is_only_use = len(set(members)) == 1 and len(members) == sum(node == index for node in walk_tree(body))
        self.is_faithful &= is_only_use or not members
        return members[0] if is_only_use else None

    def _require_whole_range(self, node: tree.Reduce | tree.Integral, symbol: Symbol) -> None:
        """Raise `ProofAbortedError` unless the bounds of `node` can only be those of all the values of `symbol`."""
        infinity = tree.Constant("inf")
        if isinstance(node, tree.Integral):
            is_whole = (node.lower, node.upper) in ((None, None), (tree.Negate(infinity), infinity))
        else:
            is_whole = node.lower in (None, tree.ZERO, ONE) and (
                node.upper in (None, infinity) or (isinstance(node.upper, Symbol) and node.upper.name in _COUNT_NAMES)
            )
        if not is_whole or len(self.signature.index_bounds.get(symbol, ())) > 1:
            raise ProofAbortedError


def _is_only_argument(node: Node, variable: Unknown) -> bool:
    """Return whether `variable` occurs in `node` only inside unknown functions, so that its range does not matter."""
    is_function = isinstance(node, (Mass, Unknown, Recursion))
    return node != variable and (is_function or all(_is_only_argument(x, variable) for x in tree.iter_children(node)))


def _is_weighted(integrand: Node, variable: Unknown) -> bool:
    """Return whether `integrand` depends on `variable` through an unknown function, unlike the x² of `∫ x² dx`."""
    unknowns = [
        node for node in walk_tree(integrand) if isinstance(node, (Mass, Unknown, Recursion)) and node != variable
    ]
    return variable in iter_nodes(Unknown, *unknowns)
