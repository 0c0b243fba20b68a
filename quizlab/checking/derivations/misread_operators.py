"""Finds the claims whose verdict would rest on an operator that is checked as a factor or as an identity.

`EXY = X EY` has an operator with no brackets. In `∫ f g dx = f ∫ g dx` and `argmax_θ L = argmin_θ L`, the letters are
functions whose argument is not written. Both tests need the premises or the shapes, which the reader does not have.
"""

from collections.abc import Iterator, Sequence

from quizlab.checking.derivations.definitions import collect_definitions, unfold_definitions
from quizlab.checking.derivations.obligation import DerivationContext
from quizlab.expression.equations import get_symbol_names
from quizlab.expression.traversal import get_free_symbols, has_probability
from quizlab.expression.tree import (
    Apply,
    Call,
    Compare,
    Derivative,
    Expectation,
    Extremum,
    Integral,
    Moment,
    Node,
    Reduce,
    Symbol,
    walk_tree,
)
from quizlab.messages import Message
from quizlab.notation.derivations.operator_names import iter_juxtapositions
from quizlab.notation.names import get_stem, split_decorations
from quizlab.notation.printer import to_text
from quizlab.notation.shapes.inference import SCALAR

# The names that may be operators, each with a spelling that is one.
_OPERATOR_SPELLINGS = frozendict(E="E[X]", Sigma="Σ_i x_i", Pi="Π_i x_i", mean="mean(x_i)", avg="mean(x_i)")
# These are functions only before a capital letter: `λ_max(A)` is a call, and `λ_max η` is a product.
_MATRIX_FUNCTION_NAMES = ("lambda_max", "lambda_min", "sigma_max", "sigma_min")
_FUNCTION_NAMES = frozenset("fghpquvxyzJLQRV")
# A probability p and a label y are often constant in a mean.
_AVERAGED_NAMES = frozenset("fgJLQ")
_OBJECTIVE_NAMES = frozenset("JLR")


def find_operator_ambiguity(claim: Node, premises: Sequence[Node], context: DerivationContext) -> Message | None:
    """Return a request to rewrite the first name in `claim` that may be an operator but is read as a scalar."""
    for node in walk_tree(claim):
        match node:
            case Call(function, (operand,)) if _is_implicit_reduction(function, operand, claim):
                if context.shapes.infer_shape(operand) == SCALAR:
                    return Message("steps.idle_operator")
            case Symbol(name, ()) if name in _OPERATOR_SPELLINGS or name in _MATRIX_FUNCTION_NAMES:
                trees = (claim, *premises, *context.assumptions.conditions)
                if context.shapes.infer_shape(node) == SCALAR and _is_always_prefix(node, trees):
                    operator = _OPERATOR_SPELLINGS.get(name, "f(A)")
                    return Message("steps.operator_or_factor", name=to_text(node), operator=operator)
    return None


def _is_implicit_reduction(function: str, operand: Node, claim: Node) -> bool:
    """Return whether a call of `function` in `claim` evidently ranges over several values of `operand`."""
    if function == "mean":
        return any(isinstance(node, Moment) for node in walk_tree(claim))
    is_plain_name = isinstance(operand, Symbol) and not operand.indices
    return function in ("max", "min") and not is_plain_name and bool(get_free_symbols(operand))


def _is_always_prefix(symbol: Symbol, trees: Sequence[Node]) -> bool:
    """Return whether each occurrence of `symbol` in `trees` is juxtaposed with a factor that may be its operand."""
    operands = [
        right
        for tree in trees
        for left, right in iter_juxtapositions(tree)
        if left == symbol
        if symbol.name in _OPERATOR_SPELLINGS or any(item.name.isupper() for item in get_free_symbols(right))
    ]
    return len(operands) == sum(node == symbol for tree in trees for node in walk_tree(tree))


def has_idle_operator(claim: Node, premises: Sequence[Node]) -> bool:
    """Return whether `claim` applies an operator to names that may depend on its variable, which they do not contain.

    A sum or an integral of constants counts only if both sides of `claim` have one.
    """
    if not isinstance(claim, Compare):
        return False
    if _has_vanishing_output(claim, premises):
        return True
    if not any(_iter_idle_operators(claim)):
        return False
    definitions = collect_definitions(premises)
    left, right = (list(_iter_idle_operators(unfold_definitions(side, definitions))) for side in claim.operands[:2])
    return any(
        isinstance(operator, Extremum) or (isinstance(operator, Expectation) and _get_stems(names) & _AVERAGED_NAMES)
        for operator, names in (*left, *right)
    ) or (bool(right) and any(len(names) > 1 for _, names in left))


def _has_vanishing_output(claim: Compare, premises: Sequence[Node]) -> bool:
    """Return whether `claim` treats an undefined prediction or objective as a constant, as `∂/∂w (y − ŷ)² = 0` does."""
    if not any(_iter_differentiated_outputs(claim)):
        return False
    definitions = collect_definitions(premises)
    left, right = (unfold_definitions(side, definitions) for side in claim.operands[:2])
    derivatives = [node for tree in (right, *premises) for node in walk_tree(tree) if isinstance(node, Derivative)]
    return any(
        all(output not in walk_tree(derivative) for derivative in derivatives)
        for output in _iter_differentiated_outputs(left)
    )


def _iter_differentiated_outputs(tree: Node) -> Iterator[Symbol]:
    """Yield the predictions and objectives in each compound operand of a derivative that lacks its variable."""
    for node in walk_tree(tree):
        if not (isinstance(node, Derivative) and node.variable) or isinstance(node.body, Symbol | Apply):
            continue
        if node.variable.name not in get_symbol_names(node.body):
            for symbol in get_free_symbols(node.body):
                if symbol.name in _OBJECTIVE_NAMES or "hat" in split_decorations(symbol.name)[1]:
                    yield symbol


def _iter_idle_operators(tree: Node) -> Iterator[tuple[Node, set[Symbol]]]:
    """Yield each operator in `tree` whose operand lacks its variables, with the symbols there that may be functions."""
    for node in walk_tree(tree):
        match node:
            case Reduce(index=variable, body=body) | Integral(variable=variable, body=body):
                variables = get_symbol_names(variable)
            case Extremum(body=body):
                variables = frozenset().union(*map(get_symbol_names, node.variables))
            case Expectation(arguments=(body, *_)):
                variables = frozenset().union(*map(get_symbol_names, node.variables))
            case _:
                continue
        has_call = has_probability(body) or any(isinstance(item, Apply) for item in walk_tree(body))
        if variables and not has_call and variables.isdisjoint(get_symbol_names(body)):
            # An enclosing operator may bind the others, as y is in `∫∫ y dx dy`.
            symbols = set(get_free_symbols(body)).intersection(get_free_symbols(tree))
            if names := {symbol for symbol in symbols if get_stem(symbol.name) in _FUNCTION_NAMES}:
                yield node, names


def _get_stems(symbols: set[Symbol]) -> set[str]:
    return {get_stem(symbol.name) for symbol in symbols}
