"""Identities between densities in a text that is not probabilistic, where `p(x|z)` is the call of a function."""

from dataclasses import replace

from quizlab.checking.derivations.density_names import is_density_call, is_same_density, list_density_calls
from quizlab.checking.derivations.obligation import UNDECIDED, EntailmentCheck, EntailmentResult, ProofObligation
from quizlab.checking.probability.signature import build_signature
from quizlab.checking.probability.variables import get_stems
from quizlab.expression.densities import has_density
from quizlab.expression.equations import get_defined_symbol, is_equation
from quizlab.expression.traversal import transform_bottom_up
from quizlab.expression.tree import Apply, Compare, Node, Probability, walk_tree


def has_unspecified_density(obligation: ProofObligation) -> bool:
    """Return whether the claim of `obligation` has a density with no formula on only one side.

    A sample that gives it an arbitrary value may contradict the other densities, or a model that is left unstated.
    """
    claim = obligation.claim
    if not isinstance(claim, Compare) or not list_density_calls(claim, *obligation.premises):
        return False
    subjects = [subject for subject in map(get_defined_symbol, obligation.premises) if isinstance(subject, Apply)]
    left, right = (
        {
            node
            for node in walk_tree(side)
            if isinstance(node, Apply) and is_density_call(node)
            if not any(is_same_density(node, subject) for subject in subjects)
        }
        for side in (claim.operands[0], claim.operands[-1])
    )
    return left != right


def check_density_identity(obligation: ProofObligation, check: EntailmentCheck) -> EntailmentResult:
    """Return whether the claim of `obligation` holds in every joint distribution, as Bayes' rule does.

    It is refuted only if it has two variables and no others, because with more it may rest on an independence.
    """
    calls = list_density_calls(obligation.claim)
    if not is_equation(obligation.claim) or len(calls) < 2 or has_density(obligation.claim):
        return UNDECIDED
    claim, assumptions = transform_bottom_up(obligation.claim, _convert_call), obligation.context.assumptions
    assumptions = replace(assumptions, conditions=())
    context = replace(obligation.context, assumptions=assumptions, signature=build_signature([claim], assumptions))
    result = check(ProofObligation(claim, (), context))
    arguments = {argument for call in calls for argument in call.arguments}
    is_rule = len(calls) > 2 and len(arguments) == len(get_stems(arguments)) == 2
    is_rule &= len({call.function.name.partition("|")[0] for call in calls}) == 1
    return result if result.is_entailed or is_rule else UNDECIDED


def _convert_call(node: Node) -> Node:
    if not isinstance(node, Apply) or not is_density_call(node):
        return node
    name, _, bar_index = node.function.name.partition("|")
    count = int(bar_index or len(node.arguments))
    return Probability(replace(node.function, name=name), node.arguments[:count], node.arguments[count:])
