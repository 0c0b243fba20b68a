"""Builds the lowered form of a claim: its two sides, the constraints that bear on it, and its model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability import decision_process
from quizlab.checking.probability.environment import Environment
from quizlab.checking.probability.families import Families, Term
from quizlab.checking.probability.inequalities import iter_jensen_inequalities, iter_maximum_bounds
from quizlab.checking.probability.lowerer import Reading
from quizlab.checking.probability.lowering import Lowering
from quizlab.checking.probability.marginals import MarginalLowering
from quizlab.checking.probability.premises import Premises, sort_premises
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import (
    BOUND_PREFIX,
    Aggregate,
    Mass,
    Model,
    Nonnegative,
    Unknown,
    get_letter,
    iter_nodes,
)
from quizlab.checking.probability.thresholds import iter_thresholds
from quizlab.checking.probability.variables import INDEX_NAMES, get_stems, get_variable_stem, iter_variables
from quizlab.checking.scalars.prover import prove_condition
from quizlab.expression.equations import get_defined_symbol, get_symbol_names
from quizlab.expression.traversal import get_free_symbols, has_extremum, has_probability, iter_comparisons
from quizlab.expression.tree import ONE, ZERO, Add, Apply, Compare, Moment, Node, Reduce, Symbol, iter_children
from quizlab.notation.assumptions import Assumptions
from quizlab.notation.probability.independence import Independence
from quizlab.notation.shapes.inference import Shapes

_EMPTY = Environment()


@dataclass(frozen=True)
class Claim:
    tree: Node
    premises: tuple[Node, ...]
    # Conditions that are known to follow from the premises.
    lemmas: tuple[Node, ...]
    assumptions: Assumptions
    shapes: Shapes


@dataclass(frozen=True)
class Problem:
    claim: Compare
    constraints: tuple[Node, ...]
    # Inequalities that are known to hold.
    facts: tuple[Compare, ...]
    model: Model
    # Whether every table that satisfies the constraints is a model of the text, so that it can refute the claim.
    is_faithful: bool
    has_specification: bool


def build_problem(claim: Claim, families: Families, reading: Reading, *, keeps_all: bool = False) -> Problem:
    """Lower `claim`, whose tree is one comparison. Unless `keeps_all`, omit the constraints unrelated to it."""
    signature = families.signature
    premises = sort_premises(_select_premises(claim, signature), claim.assumptions, families)
    if signature.is_decision_process:
        premises.independences.append(("p", decision_process.MARKOV_INDEPENDENCE))
        subject, value = decision_process.read_convention(decision_process.RETURN_RECURSION).operands
        assert isinstance(subject, Symbol)
        premises.definitions.setdefault(subject, ((), value))
    lowering = Lowering(premises, claim.shapes, reading)
    lowered = lowering.lower(claim.tree, _EMPTY)
    assert isinstance(lowered, Compare)
    is_faithful = lowering.is_faithful
    candidates = []
    for constraint in (*premises.constraints, *_iter_normalizations(lowering, lowered)):
        lowering.is_faithful = True
        try:
            candidates.append((lowering.lower(constraint, _EMPTY), lowering.is_faithful))
        except ProofAbortedError:
            is_faithful &= get_symbol_names(constraint).isdisjoint(_collect_reachable_names(claim.tree, premises))
    constraints = [item for item, _ in candidates]
    constraints = constraints if keeps_all else _select_related(lowered, constraints, lowering)
    is_faithful &= all(is_constraint_faithful for item, is_constraint_faithful in candidates if item in constraints)
    model = _build_model(lowering)
    if has_extremum(claim.tree):
        model = replace(model, nonnegative_names=frozenset(_iter_nonnegative_names(claim)))
    is_faithful &= not (signature.is_decision_process and len(set(map(has_extremum, iter_children(claim.tree)))) > 1)
    is_faithful &= not _needs_unstated_convention(claim, lowered, model, premises)
    is_faithful &= not (signature.has_thresholds and _needs_unstated_distribution(claim, signature))
    signs = [Compare((node, ZERO), (">=",)) for node in iter_nodes(Nonnegative, lowered)]
    facts = (*signs, *_iter_facts(claim, lowering)) if lowered.operators != ("=",) else ()
    return Problem(lowered, tuple(constraints), facts, model, is_faithful, bool(premises.specifications))


def _select_premises(claim: Claim, signature: Signature) -> list[Node]:
    """Return the premises of `claim`, without `v(s) = max_a q(s, a)` if both sides of `claim` are maxima or neither is.

    Such a step of a Bellman equation holds for every policy, and no random table has an optimal one.
    """
    is_generic = signature.is_decision_process and len(set(map(has_extremum, iter_children(claim.tree)))) == 1
    return [
        premise
        for premise in claim.premises
        if not (is_generic and has_extremum(premise) and isinstance(get_defined_symbol(premise), Apply))
    ]


def _iter_nonnegative_names(claim: Claim) -> Iterator[str]:
    conditions = tuple(item for item in claim.assumptions.conditions if not has_probability(item))
    for symbol in {symbol for condition in conditions for symbol in get_free_symbols(condition) if not symbol.indices}:
        if prove_condition(Compare((symbol, ZERO), (">=",)), Assumptions(conditions)):
            yield symbol.name


def _collect_reachable_names(tree: Node, premises: Premises) -> set[str]:
    names = set(get_symbol_names(tree))
    for _ in premises.definitions:
        values = [value for name, (_, value) in premises.definitions.items() if name.name in names]
        names = names.union(*map(get_symbol_names, values))
    return names | {"p", "P"}


def _iter_normalizations(lowering: Lowering, claim: Node) -> Iterator[Node]:
    """Yield the condition that a specified density sums to 1, if `claim` has a sum over one of its variables."""
    domains = {node.variable.domain for node in iter_nodes(Aggregate, claim)}
    for density, value in lowering.premises.specifications if lowering.reading.applies_specifications else ():
        variables = list(iter_variables(density.targets))
        if not domains.isdisjoint(map(lowering.signature.domains.get_domain, variables)):
            for variable in variables:
                value = Reduce("sum", value, variable, None, None)
            yield Compare((value, ONE), ("=",))


def _select_related(claim: Node, constraints: Sequence[Node], lowering: Lowering) -> list[Node]:
    """Return the `constraints` that are connected to `claim` through shared unknowns or distributions."""

    def collect_names(*trees: Node) -> set[str]:
        names = {node.name for node in iter_nodes(Unknown, *trees) if not node.name.startswith(BOUND_PREFIX)}
        return names | {f"{get_letter(node.family)}(·)" for node in iter_nodes(Mass, *trees)}

    names = collect_names(claim, *(body for _, body in lowering.recursions.values()))
    name_sets = list(map(collect_names, constraints))
    for _ in constraints:
        names = names.union(*(item for item in name_sets if not names.isdisjoint(item)))
    return [constraint for constraint, item in zip(constraints, name_sets, strict=True) if not names.isdisjoint(item)]


def _iter_facts(claim: Claim, lowering: Lowering) -> Iterator[Compare]:
    lemmas = [item for lemma in claim.lemmas for item in iter_comparisons(lemma) if item.operators[0][0] in "<>"]
    bounds = iter_maximum_bounds(claim.tree, lowering.signature)
    for inequality in (*lemmas, *iter_jensen_inequalities(claim.tree, claim.assumptions), *bounds):
        with suppress(ProofAbortedError):
            lowered = lowering.lower(inequality, _EMPTY)
            assert isinstance(lowered, Compare)
            yield lowered


def _build_model(lowering: Lowering) -> Model:
    signature, premises = lowering.signature, lowering.premises

    def lower_group(letter: str, symbols: Sequence[Symbol]) -> tuple[Unknown, ...]:
        return tuple(
            MarginalLowering(lowering).lower_variable(symbol, Term(letter, frozendict(), (), ()), _EMPTY)
            for symbol in symbols
        )

    independences = []
    for letter, statement in premises.independences:
        groups = tuple(lower_group(letter, group) for group in statement.groups)
        given = lower_group(letter, statement.given)
        variables = [variable for group in (given, *groups) for variable in group]
        if len(set(variables)) < len(variables):
            raise ProofAbortedError
        independences.append((letter, Independence(groups, given)))
    trajectory_values = [
        lowering.lower(value, _EMPTY)
        for density, value in premises.specifications
        if get_stems(density.targets) == {"tau"} and lowering.reading.applies_specifications
    ]
    return Model(
        signature.domains.closed_domains,
        signature.domains.literals,
        tuple(dict.fromkeys(independences)),
        frozendict(lowering.recursions),
        signature.integers,
        next(iter(trajectory_values), None),
    )


def _needs_unstated_distribution(claim: Claim, signature: Signature) -> bool:
    """Return whether `claim`, in a text with tail probabilities, may hold for the distribution that its author means.

    That may be one with integer values, a mean called μ, or the properties that a cited bound needs.
    """
    sides = list(iter_children(claim.tree))
    is_cited = any(get_symbol_names(side) and not any(iter_nodes(Moment, side)) for side in sides)
    stated_names = set().union(*map(get_symbol_names, (*claim.premises, *claim.assumptions.conditions)))
    has_moment_premise = any(iter_nodes(Moment, *claim.premises))
    one_sided_names = get_symbol_names(sides[0]) ^ get_symbol_names(sides[1])
    has_unstated_moment = not {"mu", "sigma"}.isdisjoint(one_sided_names - stated_names)
    operands = [operand for event in iter_thresholds(claim.tree) for operand in event.operands]
    has_successor = any(ONE in iter_nodes(type(ONE), item) for item in operands if isinstance(item, Add) or item == ONE)
    is_discrete = has_successor or bool(signature.terms or signature.random_symbols & claim.assumptions.integer)
    is_bound = getattr(claim.tree, "operators", ()) != ("=",)
    return (is_cited and (is_bound or not has_moment_premise) and any(iter_thresholds(claim.tree))) or (
        has_unstated_moment or is_discrete
    )


def _needs_unstated_convention(claim: Claim, lowered: Compare, model: Model, premises: Premises) -> bool:
    """Return whether `claim` may rest on a property that readers assume, and that the random tables lack."""
    signature, assumptions = premises.families.signature, claim.assumptions
    masses = list(iter_nodes(Mass, lowered))
    variables = {variable for mass in masses for variable in mass.variables}
    # `x_i independent` covers every index, and identical distributions are not modelled.
    declared = [symbol for _, item in premises.independences for group in item.groups for symbol in group]
    has_schema = not signature.is_decision_process and not INDEX_NAMES.isdisjoint(
        index.name for symbol in declared for index in iter_nodes(Symbol, *symbol.indices)
    )
    stated = {variable for _, item in model.independences for group in (item.given, *item.groups) for variable in group}
    has_schema &= bool(assumptions.independent) or not variables <= stated
    functions = {call.function for call in iter_nodes(Apply, claim.tree)}
    if has_schema or assumptions.identical or not functions.isdisjoint(assumptions.convex | assumptions.concave):
        return True
    if signature.is_decision_process:
        markov = model.independences[-1][1]
        has_successor = any(symbol.name == "s_prime" for symbol in iter_nodes(Symbol, claim.tree))
        is_relabelled = not has_successor and any(
            variable == markov.given[0] and value == Unknown("s", variable.domain)
            for mass in masses
            for variable, value in zip(mass.variables, mass.values, strict=True)
        )
        return is_relabelled or not variables <= {*markov.given, *markov.groups[0], *markov.groups[1]}
    # A trajectory or a vector is made of its components, but only a premise says how.
    specified = {stem for density, _ in premises.specifications for stem in get_stems(density.targets)}
    for stem in (signature.domains.vector_stems | {"tau"}) - specified:
        has_whole = any(variable.name == stem and not variable.arguments for variable in variables)
        has_component = any(
            variable.name in ("s", "a") if stem == "tau" else variable.arguments for variable in variables
        )
        if has_whole and has_component:
            return True
    # In a time series, p(x_t | x_{t−1}) is usually meant as a Markov chain.
    is_series = any(
        len({item for item in mass.variables if item.name == mass.variables[0].name}) > 2 for mass in masses
    )
    return (
        is_series
        and not model.independences
        and any(get_variable_stem(item) == "t" for item in iter_nodes(Symbol, claim.tree))
    )
