"""Proves that a normal form is non-negative, from log x ≤ x − 1 and from Jensen's inequality."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations

from quizlab.checking.probability.normal_form import NormalForm
from quizlab.checking.probability.polynomials import UNIT, Atom, Polynomial, add_polynomials
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.variables import get_stems
from quizlab.expression.traversal import substitute_subtrees
from quizlab.expression.tree import (
    Apply,
    Call,
    Compare,
    Constant,
    Expectation,
    Extremum,
    Moment,
    Node,
    Number,
    Power,
    Symbol,
    walk_tree,
)
from quizlab.notation.assumptions import Assumptions

_MAX_BOUND_APPLICATION_COUNT = 2
_MAX_VARIABLE_COUNT = 4
_CURVATURES = {"exp": 1, "abs": 1, "sqrt": -1}


@dataclass(frozen=True)
class _LogarithmicTerm:
    """The `value` that is the sum over `variables` of a multiple of `weight` times `logarithm`."""

    value: Polynomial
    variables: tuple[Atom, ...]
    weight: Polynomial
    logarithm: Atom


def prove_nonnegative(form: NormalForm, value: Polynomial, facts: Sequence[Polynomial] = ()) -> bool:
    """Return whether `value` is provably non-negative, given that each of `facts` is."""
    if _prove_by_logarithm_bound(form, value, _MAX_BOUND_APPLICATION_COUNT):
        return True
    for fact in facts:
        ratios = {value.terms[monomial] / fact.terms[monomial] for monomial in fact.terms if monomial in value.terms}
        if any(
            ratio > 0 and _prove_by_logarithm_bound(form, value - fact.scale(ratio), 1)
            for ratio in {Fraction(1), *ratios}
        ):
            return True
    return False


def _prove_by_logarithm_bound(form: NormalForm, value: Polynomial, application_count: int) -> bool:
    """Gather logarithms into Σ w log r with w ≥ 0, and replace that by its lower bound Σ w (1 − 1/r).

    This gives Gibbs' inequality, and Jensen's inequality for the logarithm, under any outer sums.
    """
    if value.is_nonnegative or value.cancel().is_nonnegative:
        return True
    terms = [item for term in value.iter_terms() if application_count and (item := _open_term(form, term))]
    tried = set()
    for leader in sorted(terms, key=lambda term: -len(term.variables)):
        scale = abs(next(iter(leader.value.terms.values())))
        if not leader.weight.is_nonnegative:
            continue
        matches = [(term, match) for term in terms if (match := _match_weight(form, term, leader, scale))]
        matched = add_polynomials(term.value for term, _ in matches)
        if matched.key in tried:
            continue
        tried.add(matched.key)
        inverse_ratio = UNIT
        for _, (argument, exponent) in matches:
            inverse_ratio *= argument**-exponent
        bound = leader.weight * (UNIT - inverse_ratio)
        # The variables of data points are summed last, after the normalizers of each point have cancelled.
        for variable in sorted(leader.variables, key=lambda item: item.domain.startswith("[")):
            bound = form.make_sum([variable], bound)
        if matches and _prove_by_logarithm_bound(form, value - matched + bound.scale(scale), application_count - 1):
            return True
    return False


def _open_term(form: NormalForm, term: Polynomial) -> _LogarithmicTerm | None:
    variables: list[Atom] = []
    ((monomial, _),) = term.terms.items()
    body = Polynomial({monomial: Fraction(1)})
    for atom, exponent in monomial:
        if atom.kind == "sum" and exponent == 1 and any(item.kind == "log" for item in atom.arguments[0].atoms):
            inner_variables, inner_body = form.open_binder(atom)
            variables += inner_variables
            body *= Polynomial.from_factors([(atom, -1)]) * inner_body
    if len(body.terms) != 1 or len(variables) > _MAX_VARIABLE_COUNT:
        return None
    match [(atom, exponent) for atom, exponent in next(iter(body.terms)) if atom.kind == "log"]:
        case [(logarithm, 1)] if not (-logarithm.arguments[0]).is_positive:
            return _LogarithmicTerm(
                term, tuple(variables), body * Polynomial.from_factors([(logarithm, -1)]), logarithm
            )
    return None


def _match_weight(
    form: NormalForm, term: _LogarithmicTerm, leader: _LogarithmicTerm, scale: Fraction
) -> tuple[Polynomial, int] | None:
    """Return r and n such that `term` is `scale`·Σ w log rⁿ, for the variables and the weight w of `leader`."""
    ((monomial, coefficient),) = term.value.terms.items()
    for images in permutations(leader.variables, len(term.variables)):
        if any(old.domain != new.domain for old, new in zip(term.variables, images, strict=True)):
            continue
        renaming = dict(zip(term.variables, map(Polynomial.from_atom, images), strict=True))
        logarithm = form.substitute(Polynomial.from_atom(term.logarithm), renaming)
        total = form.make_sum(leader.variables, leader.weight * logarithm)
        if logarithm.atom and total.terms.keys() == {monomial}:
            exponent = coefficient / total.terms[monomial] / scale
            if exponent.denominator == 1:
                return logarithm.atom.arguments[0], int(exponent)
    return None


def iter_jensen_inequalities(claim: Node, assumptions: Assumptions) -> Iterator[Compare]:
    """Yield E[f(u)] ≥ f(E[u]) for each side of it in `claim` with a convex f, and the reverse for a concave f."""
    for node in walk_tree(claim):
        is_mean = isinstance(node, (Moment, Expectation)) and node.operator == "E"
        if is_mean and isinstance(node, (Moment, Expectation)):
            mean, call = node, node.arguments[0]
            curvature, argument = _get_curvature(call, assumptions)
        else:
            call, (curvature, inner) = node, _get_curvature(node, assumptions)
            if not (isinstance(inner, (Moment, Expectation)) and inner.operator == "E"):
                continue
            mean, argument = inner, inner.arguments[0]
        if curvature:
            mean_of_function = replace(mean, arguments=(_replace_argument(call, argument),))
            function_of_mean = _replace_argument(call, replace(mean, arguments=(argument,)))
            yield Compare((mean_of_function, function_of_mean)[::curvature], (">=",))


def iter_maximum_bounds(claim: Node, signature: Signature) -> Iterator[Compare]:
    """Yield that each extremum in `claim` bounds its objective, and every mean of its objective."""
    for extremum in iter_nodes(Extremum, claim):
        variable, order = extremum.variables[0], 1 if extremum.operator == "max" else -1
        yield Compare((extremum, extremum.body)[::order], (">=",))
        for term in signature.terms:
            target = term.targets[0]
            if len(term.targets) == 1 and isinstance(target, Symbol) and get_stems([target]) == get_stems([variable]):
                body = substitute_subtrees(extremum.body, {variable: target})
                if target == variable or target not in walk_tree(extremum.body):
                    yield Compare((extremum, Expectation("E", (body,), (), (target,), term))[::order], (">=",))


def _get_curvature(node: Node, assumptions: Assumptions) -> tuple[int, Node]:
    """Return 1 if `node` is a convex function of one argument, −1 if it is a concave one, or 0; and the argument."""
    match node:
        case Power(base, Number(exponent)) if exponent % 2 == 0:
            return 1, base
        case Power(Constant("e"), exponent):
            return 1, exponent
        case Call(function, (argument,)):
            return _CURVATURES.get(function, 0), argument
        case Apply(function, (argument,), 0):
            return (function in assumptions.convex) - (function in assumptions.concave), argument
    return 0, node


def _replace_argument(call: Node, argument: Node) -> Node:
    if isinstance(call, Power):
        return replace(call, exponent=argument) if call.base == Constant("e") else replace(call, base=argument)
    assert isinstance(call, (Call, Apply))
    return replace(call, arguments=(argument,))
