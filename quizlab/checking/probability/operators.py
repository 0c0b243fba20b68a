"""Defines moments, entropies and divergences as sums over a joint distribution."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability import decision_process
from quizlab.checking.probability.environment import Environment
from quizlab.checking.probability.lowerer import Lowerer
from quizlab.checking.probability.marginals import MarginalLowering
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import Aggregate, Nonnegative, Unknown, iter_nodes
from quizlab.checking.probability.variables import INDEX_NAMES, get_stems, get_variable_stem, iter_variables
from quizlab.expression.builders import make_call, make_quotient, make_subtraction
from quizlab.expression.traversal import get_free_symbols, transform_bottom_up
from quizlab.expression.tree import (
    TWO,
    Add,
    Apply,
    Compare,
    Divide,
    Expectation,
    Information,
    Integral,
    Moment,
    Multiply,
    Negate,
    Node,
    Power,
    Probability,
    Reduce,
    Symbol,
    walk_tree,
)

_GENERATED_DENSITIES = (Symbol("p", (Symbol("g"),)), Symbol("p", (Symbol("G"),)), Symbol("P", (Symbol("g"),)))


def expand_operator(lowerer: Lowerer, node: Node, environment: Environment) -> Node:
    """Lower the moment or information measure `node`."""
    if isinstance(node, Information):
        value = _expand_information(lowerer, node, environment)
        return Divide(value, make_call("log", TWO)) if lowerer.signature.uses_bits else value
    assert isinstance(node, (Moment, Expectation))
    moment = node if isinstance(node, Expectation) else Expectation(node.operator, node.arguments)
    if moment.operator == "E":
        mean, (body,) = _expand_mean(lowerer, moment, environment), moment.arguments
        is_square = isinstance(body, Power) and body.exponent == TWO
        return (
            Nonnegative(mean)
            if is_square or (isinstance(body, (Moment, Expectation)) and body.operator == "Var")
            else mean
        )
    first, second = moment.arguments[0], moment.arguments[-1]
    product_mean, first_mean, second_mean = (
        _expand_mean(lowerer, replace(moment, arguments=(body,)), environment)
        for body in (Multiply((first, second)), first, second)
    )
    covariance = make_subtraction(product_mean, Multiply((first_mean, second_mean)))
    return Nonnegative(covariance) if first == second else covariance


def _expand_mean(lowerer: Lowerer, mean: Expectation, environment: Environment) -> Node:
    signature, (body,) = lowerer.signature, mean.arguments
    is_policy = isinstance(mean.distribution, Symbol) and get_variable_stem(mean.distribution) in ("pi", "p")
    if not mean.variables and (mean.distribution is None or (is_policy and signature.is_decision_process)):
        return _average_over_random_symbols(lowerer, body, mean.conditions, environment)
    if mean.distribution is None:
        # In `E_z[…]`, z may be drawn from another distribution of the text.
        letters = {
            lowerer.families.split_term(term).letter
            for term in signature.terms
            if get_stems(term.targets) == get_stems(mean.variables)
        }
        name = Symbol(letters.pop() if len(letters) == 1 else lowerer.families.default_letter)
        lowerer.is_faithful &= len(letters) < 2
        is_marginal = name.name == "p" and not signature.is_decision_process
        density = Probability(name, mean.variables) if is_marginal else lowerer.complete_density(name, mean.variables)
    else:
        is_over_trajectories = "tau" in signature.variable_stems and not isinstance(mean.distribution, Probability)
        variables = mean.variables or (Symbol("tau"),) * is_over_trajectories
        density = lowerer.complete_density(mean.distribution, variables, [body])
        if not variables and signature.has_ambiguous_symbol(mean, density):
            raise ProofAbortedError
    if mean.variables and get_stems(mean.variables) != get_stems(density.targets):
        raise ProofAbortedError
    density = replace(density, conditions=tuple(dict.fromkeys((*density.conditions, *mean.conditions))))
    targets = mean.variables if len(mean.variables) == 1 else density.targets
    weight = replace(density, targets=tuple(targets))

    def lower_integrand(inner: Environment) -> Node:
        probability = _lower_weight(lowerer, weight, mean, inner)
        return Multiply((probability, lowerer.lower(body, lowerer.bind_samples(body, targets, inner))))

    return _sum_over(lowerer, targets, [body], environment, lower_integrand)


def _lower_weight(lowerer: Lowerer, density: Probability, mean: Expectation, environment: Environment) -> Node:
    if density.name in lowerer.premises.definitions:
        return lowerer.lower(density.name, replace(environment, implicit_variables=density.targets))
    return MarginalLowering(lowerer).lower_term(
        lowerer.families.split_term(density), environment, is_implicit=mean.distribution is None
    )


def _sum_over(
    lowerer: Lowerer,
    targets: Sequence[Node],
    context: Sequence[Node],
    environment: Environment,
    lower_body: Callable[[Environment], Node],
) -> Node:
    """Return the sum of `lower_body` over `targets`. If `context` has X but not the target x, X is that target."""
    if not all(isinstance(target, Symbol) for target in targets):
        raise ProofAbortedError
    used = set(iter_nodes(Symbol, *context))
    values: dict[Symbol, Node] = {}
    variables = []
    for target in iter_variables(targets):
        variables.append(
            lowerer.make_variable(lowerer.signature.domains.get_domain(target) or get_variable_stem(target))
        )
        values[lowerer.get_canonical_symbol(target, environment)] = variables[-1]
        if target not in used:
            values[replace(target, name=target.name[0].swapcase() + target.name[1:])] = variables[-1]
    body = lower_body(environment.bind(values))
    for variable in reversed(variables):
        body = Aggregate("sum", body, variable)
    return body


def _average_over_random_symbols(
    lowerer: Lowerer, body: Node, conditions: Sequence[Node], environment: Environment
) -> Node:
    """Return the mean of `body` over every random symbol that it depends on and that `conditions` do not fix."""
    signature = lowerer.signature
    symbols = {lowerer.get_canonical_symbol(symbol, environment) for symbol in signature.random_symbols}
    if signature.is_decision_process:
        symbols |= {decision_process.make_process_variable(stem, time) for stem in "sarg" for time in range(3)}
    fixed: dict[Symbol, Node] = {}
    for condition in conditions:
        symbol, value = (
            (condition.operands[0], condition.operands[-1]) if isinstance(condition, Compare) else (condition,) * 2
        )
        if (
            isinstance(symbol, Symbol)
            and get_variable_stem(symbol) not in signature.domains.event_stems | signature.domains.class_stems
        ):
            is_value = signature.is_decision_process and not symbol.indices
            variable = decision_process.to_process_variable(symbol, environment.time_shift) if is_value else symbol
            fixed[variable if is_value else lowerer.get_canonical_symbol(symbol, environment)] = lowerer.lower(
                value, environment
            )
            fixed[symbol] = fixed.get(symbol) or lowerer.lower(value, environment)
    free = sorted(symbols - fixed.keys() - lowerer.premises.definitions.keys(), key=repr)
    variables = {
        symbol: lowerer.make_variable(signature.domains.get_domain(symbol) or get_variable_stem(symbol))
        for symbol in free
    }
    bound_indices = {node.index for node in iter_nodes(Reduce, body) if node.index.name in INDEX_NAMES}
    lowered = lowerer.lower(body, environment.bind({**fixed, **variables}))
    used = set(iter_nodes(Unknown, lowered))
    variables = {symbol: variable for symbol, variable in variables.items() if variable in used}
    if not bound_indices.isdisjoint(iter_nodes(Symbol, *variables)):
        raise ProofAbortedError
    # The targets are canonical, so the time shift applies only to the conditions.
    unshifted = replace(environment, time_shift=0)
    shifted_conditions = tuple(_shift_condition(lowerer, condition, environment) for condition in conditions)
    targets = tuple(Compare((symbol, variable), ("=",)) for symbol, variable in variables.items())
    density = Probability(Symbol(lowerer.families.default_letter), targets, shifted_conditions)
    if not variables:
        return lowered
    result: Node = Multiply(
        (
            MarginalLowering(lowerer).lower_term(lowerer.families.split_term(density), unshifted, is_implicit=True),
            lowered,
        )
    )
    for bound_variable in variables.values():
        result = Aggregate("sum", result, bound_variable)
    return result


def _shift_condition(lowerer: Lowerer, condition: Node, environment: Environment) -> Node:
    symbol, value = (
        (condition.operands[0], condition.operands[-1]) if isinstance(condition, Compare) else (condition,) * 2
    )
    if not environment.time_shift or not isinstance(symbol, Symbol):
        return condition
    variable = decision_process.to_process_variable(symbol, environment.time_shift)
    return Compare((variable, lowerer.lower(value, environment)), ("=",))


def _expand_information(lowerer: Lowerer, node: Information, environment: Environment) -> Node:
    operands = (*node.first, *node.second)
    is_of_densities = isinstance(operands[0], Probability) or lowerer.signature.is_distribution(operands[0])
    if node.operator == "I":
        marginal, conditional = (
            _expand_entropy(lowerer, node.first, conditions, environment)
            for conditions in (node.conditions, (*node.second, *node.conditions))
        )
        return Nonnegative(make_subtraction(marginal, conditional))
    if node.operator == "H" and not is_of_densities:
        return _expand_entropy(lowerer, node.first, node.conditions, environment)
    if node.conditions or len(operands) > 2:
        raise ProofAbortedError
    first, second = operands[0], operands[-1]
    written = [term for term in iter_nodes(Probability, *operands) if term.targets]
    names = [
        item for item in walk_tree(first) if isinstance(item, Probability) or lowerer.signature.is_distribution(item)
    ]
    if not names:
        raise ProofAbortedError
    targets = (written[0] if written else _find_reference_density(lowerer, names[0], operands)).targets
    lowerer.is_faithful &= written != [] or len(_list_conditionings(lowerer, second, targets)) < 2

    def lower_integrand(inner: Environment) -> Node:
        inner = replace(inner, implicit_variables=targets)
        weight, other = lowerer.lower(first, inner), lowerer.lower(second, inner)
        if node.operator == "H":
            return Negate(Multiply((weight, make_call("log", other))))
        if node.operator == "KL":
            return Multiply((weight, make_call("log", Divide(weight, other))))
        mixture = make_quotient(Add((weight, other)), 2)
        halves = (Multiply((density, make_call("log", Divide(density, mixture)))) for density in (weight, other))
        return make_quotient(Add(tuple(halves)), 2)

    total = _sum_over(lowerer, targets, targets, environment, lower_integrand)
    is_normalized = all(
        isinstance(item, (Probability, Symbol)) and item not in lowerer.premises.definitions for item in operands
    )
    is_normalized &= all(get_stems(term.targets) == get_stems(targets) for term in written)
    return Nonnegative(total) if node.operator != "H" and is_normalized else total


def _find_reference_density(lowerer: Lowerer, name: Node, operands: Sequence[Node]) -> Probability:
    """Return the density of `name` in a divergence whose `operands` are all written without variables."""
    for operand in (name, *operands):
        if isinstance(operand, Probability) or any(term.name == operand for term in lowerer.signature.terms):
            return lowerer.complete_density(operand, ())
    return lowerer.complete_density(name, ())


def _list_conditionings(lowerer: Lowerer, name: Node, targets: Sequence[Node]) -> set[frozenset[str]]:
    """Return the sets of variables on which the text conditions `targets` in the distribution `name`."""
    terms = [lowerer.families.split_term(term) for term in lowerer.signature.terms if term.name == name]
    return {get_stems(term.conditions) for term in terms if get_stems(term.targets) == get_stems(targets)}


def _expand_entropy(
    lowerer: Lowerer, targets: Sequence[Node], conditions: Sequence[Node], environment: Environment
) -> Node:
    """Return H(`targets` | `conditions`). It averages over each condition that is a variable and not an event."""
    name = Symbol(lowerer.families.default_letter)
    term = lowerer.families.split_term(Probability(name, tuple(targets), tuple(conditions)))
    averaged = tuple(dict.fromkeys((*targets, *(item for item in term.conditions if isinstance(item, Symbol)))))
    fixed = tuple(item for item in term.conditions if not isinstance(item, Symbol))

    def lower_integrand(inner: Environment) -> Node:
        weight = MarginalLowering(lowerer).lower_term(
            replace(term, targets=averaged, conditions=fixed), inner, is_implicit=True
        )
        return Negate(
            Multiply((weight, make_call("log", MarginalLowering(lowerer).lower_term(term, inner, is_implicit=True))))
        )

    return _sum_over(lowerer, averaged, averaged, environment, lower_integrand)


def substitute_pushforward(node: Node, signature: Signature) -> Node:
    """Return `node` as a mean over x ∼ p_g if it is a mean over the noise z of a function of G(z).

    That is the definition of p_g, the distribution of a generator's samples.
    """
    noise, sample = Symbol("z"), Symbol("x")
    generated = next((name for name in _GENERATED_DENSITIES if name in signature.select_nodes(Symbol)), None)
    generator_calls = {Apply(Symbol(name), (noise,)) for name in "Gg"}
    if generated is None or generator_calls.isdisjoint(walk_tree(node)) or sample in get_free_symbols(node):
        return node

    def rename(item: Node) -> Node:
        if isinstance(item, Probability) and item.targets == (noise,) and not item.conditions:
            return Probability(generated, (sample,))
        return sample if item in generator_calls else item

    if isinstance(node, Expectation) and node.variables == (noise,):
        renamed: Node = Expectation(
            node.operator, (transform_bottom_up(node.arguments[0], rename),), (), (sample,), generated
        )
    elif isinstance(node, Integral) and node.variable == noise and any(iter_nodes(Probability, node)):
        renamed = replace(node, body=transform_bottom_up(node.body, rename), variable=sample)
    else:
        return node
    return node if noise in walk_tree(renamed) else renamed
