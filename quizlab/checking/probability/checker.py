"""Checks one probabilistic claim: on random joint tables, by the normal form, and last as a claim about scalars."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, islice, product
from typing import Literal

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability.abstraction import Abstraction, Elimination, eliminate_constraints
from quizlab.checking.probability.families import Families, get_families
from quizlab.checking.probability.inequalities import prove_nonnegative
from quizlab.checking.probability.lowerer import Reading
from quizlab.checking.probability.normal_form import NormalForm
from quizlab.checking.probability.pointwise import PointwiseProver
from quizlab.checking.probability.polynomials import Polynomial
from quizlab.checking.probability.problem import Claim, Problem, build_problem
from quizlab.checking.probability.sampling import iter_trials
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import Aggregate, Gradient, iter_nodes
from quizlab.checking.probability.thresholds import rewrite_thresholds
from quizlab.checking.probability.variables import get_stems, iter_variables
from quizlab.checking.verdict import Counterexample
from quizlab.expression.traversal import iter_comparisons
from quizlab.expression.tree import Compare, Logic, Node, Piecewise, Symbol

type Status = Literal["proved", "sampled", "wrong", "undecided"]
# Checks a scalar claim against scalar premises.
type ScalarChecker = Callable[[Node, tuple[Node, ...]], Outcome]

_SAMPLE_COUNT = 12
# These samples are positive, as a threshold or a discount factor is without saying so.
_POSITIVE_SEEDS = tuple(seed for seed in range(80) if seed % 4 != 1)
_AGREEMENT_COUNT = 5
_MAX_RECURSION_COUNT = 3
_STATUS_ORDER = ("wrong", "undecided", "sampled", "proved")


@dataclass(frozen=True)
class Outcome:
    status: Status
    counterexample: Counterexample | None = None


UNDECIDED = Outcome("undecided")


def check_claim(claim: Claim, signature: Signature, check_scalars: ScalarChecker) -> Outcome:
    """Return whether `claim` follows from its premises.

    It is accepted if it holds in one reading of the notation, and wrong only if it fails in every reading.
    """
    if any(node.operator != "and" for node in _iter_connectives(claim.tree)):
        return UNDECIDED
    claim = _rewrite_claim(claim, signature)
    outcomes = [
        _check_comparison(replace(claim, tree=comparison), get_families(signature), check_scalars)
        for comparison in iter_comparisons(claim.tree)
    ]
    return min(outcomes, key=lambda outcome: _STATUS_ORDER.index(outcome.status), default=UNDECIDED)


def _rewrite_claim(claim: Claim, signature: Signature) -> Claim:
    if not signature.has_thresholds:
        return claim
    rewrite = partial(rewrite_thresholds, symbols=set(signature.select_nodes(Symbol)))
    return replace(
        claim,
        tree=rewrite(claim.tree),
        premises=tuple(map(rewrite, claim.premises)),
        lemmas=tuple(map(rewrite, claim.lemmas)),
    )


def _iter_connectives(condition: Node) -> Iterator[Logic]:
    if isinstance(condition, Logic):
        yield condition
        for operand in condition.operands:
            yield from _iter_connectives(operand)


def _check_comparison(claim: Claim, families: Families, check_scalars: ScalarChecker) -> Outcome:
    if (outcome := _check_readings(claim, families, check_scalars)) != UNDECIDED:
        return outcome
    prover = PointwiseProver(
        claim,
        families.signature,
        lambda tree, premises: check_scalars(tree, premises).status == "proved",
        lambda tree: _check_readings(replace(claim, tree=tree), families, check_scalars).status == "proved",
    )
    return Outcome("proved") if prover.prove_claim() else UNDECIDED


def _check_readings(claim: Claim, families: Families, check_scalars: ScalarChecker) -> Outcome:
    has_kernel = any(
        not get_stems(symbol for symbol in iter_variables(term.targets) if not symbol.indices).isdisjoint(
            get_stems(term.conditions)
        )
        for term in families.signature.terms
    )
    outcomes: list[Outcome] = []
    for merges_parameters, shares_kernels in product(
        (True, False) if families.mixed_letters and not families.contrasts_parameters else (False,),
        (False, True)[: 1 + has_kernel],
    ):
        reading = Reading(merges_parameters, shares_kernels)
        outcome, has_specification = _check_reading(claim, families, reading, check_scalars)
        if has_specification and outcome.status != "proved":
            # What holds for every distribution holds for the specified one, whose normalization is hard to see.
            general, _ = _check_reading(claim, families, replace(reading, applies_specifications=False), check_scalars)
            outcome = general if general.status == "proved" else outcome
        if outcome == UNDECIDED and families.signature.sample_symbols:
            constant, _ = _check_reading(claim, families, replace(reading, has_dependent_samples=False), check_scalars)
            outcome = constant if constant.status == "wrong" else outcome
        if outcome.status == "proved":
            return outcome
        outcomes.append(outcome)
    if all(outcome.status == "wrong" for outcome in outcomes):
        return outcomes[-1]
    return next((outcome for outcome in outcomes if outcome.status == "sampled"), UNDECIDED)


def _check_reading(
    claim: Claim, families: Families, reading: Reading, check_scalars: ScalarChecker
) -> tuple[Outcome, bool]:
    """Return the outcome of `claim` in `reading`, and whether a premise specifies one of its distributions."""
    try:
        problem = build_problem(claim, families, reading)
    except ProofAbortedError:
        return UNDECIDED, True
    return _check_problem(problem, check_scalars), problem.has_specification


def _check_problem(problem: Problem, check_scalars: ScalarChecker) -> Outcome:
    model, claim = problem.model, problem.claim
    has_indicator = any(iter_nodes(Piecewise, claim))
    has_maximum = any(node.operator == "max" for node in iter_nodes(Aggregate, claim))
    seeds = _POSITIVE_SEEDS if has_indicator or has_maximum else range(_SAMPLE_COUNT)
    trials = iter_trials(claim, problem.constraints, model, seeds if problem.is_faithful else ())
    # A sample is the check on the normal form's assumptions about signs, but a trajectory makes it slow.
    is_slow = model.trajectory_density is not None or bool(model.recursions)
    agreement_count = 0
    for sample_count in (0 if is_slow else 1, _AGREEMENT_COUNT):
        for trial in islice(trials, sample_count):
            if trial.counterexample:
                return Outcome("wrong", trial.counterexample)
            agreement_count += 1
        if sample_count < _AGREEMENT_COUNT and _try_proof(problem):
            return Outcome("proved")
    if has_indicator and (refutation := next((trial for trial in trials if trial.counterexample), None)):
        return Outcome("wrong", refutation.counterexample)
    with suppress(ProofAbortedError, RecursionError):
        outcome = _check_abstraction(problem, check_scalars)
        if outcome.status == "proved" or (outcome.status == "wrong" and not agreement_count):
            return outcome
    # The tables for several statements of independence may satisfy further ones.
    is_generic = len(model.independences) < 2 and not (model.independences and any(iter_nodes(Gradient, claim)))
    # Two events, or two maxima, that differ may agree on a few values.
    is_generic &= not has_indicator and not has_maximum
    is_sampled = claim.operators == ("=",) and is_generic and agreement_count >= _AGREEMENT_COUNT - 1
    return Outcome("sampled") if is_sampled else UNDECIDED


def _try_proof(problem: Problem) -> bool:
    for constraints in dict.fromkeys([(), problem.constraints]):
        with suppress(ProofAbortedError, RecursionError):
            if _prove(problem, eliminate_constraints(replace(problem, constraints=constraints))):
                return True
    return False


def _prove(problem: Problem, elimination: Elimination) -> bool:
    form, (operator,) = elimination.form, problem.claim.operators
    if operator == "=":
        left_forms, right_forms = (_list_unfoldings(problem, form, side) for side in problem.claim.operands)
        return any(elimination.reduce(left - right).is_zero for left, right in product(left_forms, right_forms))
    if operator not in ("<=", ">="):
        return False
    for form.keeps_nonnegative in (True, False):
        facts = [elimination.reduce(_convert_slack(form, fact)) for fact in problem.facts]
        facts += [
            value.scale(1 if sign[0] == ">" else -1) for value, sign in elimination.list_relations() if sign[0] in "<>"
        ]
        if prove_nonnegative(form, elimination.reduce(_convert_slack(form, problem.claim)), facts):
            return True
    return False


def _convert_slack(form: NormalForm, inequality: Compare) -> Polynomial:
    left, right = map(form.convert, inequality.operands)
    return left - right if inequality.operators[0][0] == ">" else right - left


def _list_unfoldings(problem: Problem, form: NormalForm, side: Node) -> list[Polynomial]:
    """Return the normal form of `side` with each subset of the recursive functions replaced by their definitions."""
    names = list(problem.model.recursions)[:_MAX_RECURSION_COUNT]
    forms = []
    for size in range(len(names) + 1):
        for subset in combinations(names, size):
            form.unfolded = frozenset(subset)
            forms.append(form.convert(side))
    return forms


def _check_abstraction(problem: Problem, check_scalars: ScalarChecker) -> Outcome:
    elimination, abstraction = eliminate_constraints(problem), Abstraction()
    (operator,) = problem.claim.operators
    left, right = (elimination.reduce(elimination.form.convert(side)).cancel() for side in problem.claim.operands)
    if any(atom.kind != "unknown" for atom in left.atoms & right.atoms):
        left, right = (left - right).cancel(), Polynomial({})
    claim = Compare((abstraction.convert(left), abstraction.convert(right)), (operator,))
    is_explicit = not abstraction.symbols
    premises = [abstraction.convert_relation(relation) for relation in elimination.list_relations()]
    outcome = check_scalars(claim, (*abstraction.list_sign_conditions(), *premises))
    if outcome.status != "wrong":
        return outcome
    is_refuted = problem.is_faithful and abstraction.are_atoms_independent(
        is_equation=operator == "=", has_generic_constraint=elimination.has_generic_constraint
    )
    is_shown = is_explicit and bool(right.terms) and not abstraction.symbols
    return Outcome("wrong", outcome.counterexample if is_shown else None) if is_refuted else UNDECIDED


def prove_contradictory(
    claim: Claim, signature: Signature, prove_scalars_contradictory: Callable[[tuple[Node, ...]], bool]
) -> bool:
    """Return whether the premises of `claim` provably cannot all hold."""
    with suppress(ProofAbortedError, RecursionError):
        families = get_families(signature)
        problem = build_problem(_rewrite_claim(claim, signature), families, Reading(), keeps_all=True)
        elimination, abstraction = eliminate_constraints(problem), Abstraction()
        premises = [abstraction.convert_relation(relation) for relation in elimination.list_relations()]
        return bool(premises) and prove_scalars_contradictory((*abstraction.list_sign_conditions(), *premises))
    return False
