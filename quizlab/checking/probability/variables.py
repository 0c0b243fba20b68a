"""The random variables that the events of a probability name, and the conventions for their letters."""

from collections.abc import Iterable, Iterator

from quizlab.expression.constant_folding import fold_constant
from quizlab.expression.traversal import get_free_symbols
from quizlab.expression.tree import (
    Compare,
    Logic,
    Node,
    Probability,
    Symbol,
)
from quizlab.notation.names import get_stem, split_words

PARAMETER_STEMS = frozenset(split_words("theta Theta phi psi w eta lambda mu sigma Sigma alpha beta pi"))
INDEX_NAMES = frozenset("ijknt")
# In a decision process: the state, the action, the reward and the return.
PROCESS_STEMS = frozenset("sarg")


def get_variable_stem(symbol: Symbol) -> str:
    """Return the name that the variable X shares with its values x, x′ and x_i."""
    stem = get_stem(symbol.name)
    return stem.lower() if len(stem) == 1 else stem


def get_arguments(term: Probability) -> tuple[Node, ...]:
    return (*term.targets, *term.conditions)


def iter_variables(events: Iterable[Node]) -> Iterator[Symbol]:
    """Yield the symbol that names the random variable of each of `events`: y for `y = 1`, A and B for `A ∪ B`."""
    for event in events:
        if isinstance(event, Symbol):
            yield event
        elif isinstance(event, (Compare, Logic)):
            yield from iter_variables(event.operands[:1] if isinstance(event, Compare) else event.operands)


def get_stems(events: Iterable[Node]) -> frozenset[str]:
    return frozenset(map(get_variable_stem, iter_variables(events)))


def get_integer(node: Node) -> int | None:
    value = None if get_free_symbols(node) else fold_constant(node)
    return int(value) if value is not None and value.denominator == 1 else None


def get_class_number(symbol: Symbol) -> int | None:
    return get_integer(symbol.indices[0]) if len(symbol.indices) == 1 else None
