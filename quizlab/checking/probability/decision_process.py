"""The conventions of a Markov decision process, which a derivation of a Bellman equation uses without stating them."""

from functools import cache

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability.variables import PROCESS_STEMS, get_integer, get_variable_stem
from quizlab.expression.builders import make_power, make_product, make_sum
from quizlab.expression.traversal import substitute_subtrees
from quizlab.expression.tree import (
    ZERO,
    Add,
    Apply,
    Compare,
    Constant,
    Multiply,
    Node,
    Power,
    Reduce,
    Symbol,
    walk_tree,
)
from quizlab.notation.names import split_decorations
from quizlab.notation.probability.independence import Independence
from quizlab.notation.reader import read_formula

TIME = Symbol("t")
RETURN_RECURSION = "G_t = R_{t+1} + γ G_{t+1}"
MARKOV_PROPERTY = "P(G_{t+1} | S_{t+1}, R_{t+1}, A_t, S_t) = P(G_{t+1} | S_{t+1})"
_DEFINITIONS = {
    ("v", 1): "v(s) = E[G_t | S_t = s]",
    ("q", 2): "f(s, a) = E[G_t | S_t = s, A_t = a]",
    ("r", 1): "r(s) = E[R_{t+1} | S_t = s]",
    ("r", 2): "r(s, a) = E[R_{t+1} | S_t = s, A_t = a]",
    ("r", 3): "r(s, a, s') = E[R_{t+1} | S_t = s, A_t = a, S_{t+1} = s']",
}


@cache
def read_convention(text: str) -> Compare:
    tree = read_formula(text)
    assert isinstance(tree, Compare)
    return tree


def make_process_variable(stem: str, offset: int) -> Symbol:
    return Symbol(stem.upper(), (make_sum(TIME, offset),))


MARKOV_INDEPENDENCE = Independence(
    (
        (make_process_variable("g", 1), make_process_variable("a", 1)),
        (make_process_variable("s", 0), make_process_variable("a", 0), make_process_variable("r", 1)),
    ),
    (make_process_variable("s", 1),),
)


def find_default_definition(call: Apply) -> tuple[tuple[Node, ...], Node] | None:
    """Return the parameters and the value of `call` if it is a value function of the policy or an expected reward."""
    text = _DEFINITIONS.get((call.function.name.lower().removesuffix("_star"), len(call.arguments)))
    if text is None:
        return None
    subject, value = read_convention(text).operands
    assert isinstance(subject, Apply)
    return subject.arguments, value


def match_return(node: Node) -> Node | None:
    """Return `node` as a multiple of a return G, if it is a sum such as Σ_{k=0}^∞ γᵏ R_{t+k+1}."""
    match node:
        case Reduce(
            "sum", Multiply((Power(discount, exponent), Symbol("R" | "r", (time,)))), index, first, Constant("inf")
        ) if first is not None and discount == Symbol("gamma"):
            # Both the exponent and the time must be the index plus a constant.
            if not all(_is_shift_of(item, index) for item in (exponent, time)) or not _is_shift_of(time, TIME):
                return None
            power, offset = (
                get_integer(substitute_subtrees(item, {index: first, TIME: ZERO})) for item in (exponent, time)
            )
            if power is not None and offset is not None and offset > 0 and TIME not in walk_tree(exponent):
                return make_product(make_power(discount, power), make_process_variable("g", offset - 1))
    return None


def _is_shift_of(node: Node, symbol: Symbol) -> bool:
    terms = node.terms if isinstance(node, Add) else (node,)
    return symbol in terms and sum(item == symbol for item in walk_tree(node)) == 1


def is_process_variable(symbol: Symbol) -> bool:
    """Return whether `symbol` is a state, an action, a reward or a return with a time index."""
    return len(symbol.name) == 1 and get_variable_stem(symbol) in PROCESS_STEMS and bool(symbol.indices)


def get_time_offset(symbol: Symbol) -> int:
    """Return the time of `symbol` relative to t: 1 for S_{t+1}, and for the values s′ and r."""
    if not symbol.indices:
        return split_decorations(symbol.name)[1].count("prime") + (get_variable_stem(symbol) == "r")
    index = symbol.indices[0]
    is_shift = index == TIME or (isinstance(index, Add) and index.terms[0] == TIME and len(index.terms) == 2)
    offset = get_integer(substitute_subtrees(index, {TIME: ZERO})) if is_shift else None
    if offset is None or len(symbol.indices) > 1:
        raise ProofAbortedError
    return offset


def to_process_variable(symbol: Symbol, time_shift: int) -> Symbol:
    """Return the random variable that `symbol` is, or is a value of, `time_shift` steps later."""
    return make_process_variable(get_variable_stem(symbol), get_time_offset(symbol) + time_shift)
