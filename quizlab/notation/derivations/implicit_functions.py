"""Finds the letters that a derivation differentiates with a prime or a dot but never defines, as in `(ln u)' = u'/u`.

Each is read as an unknown function of one variable.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from quizlab.expression.equations import get_defined_symbol, is_equation
from quizlab.expression.traversal import get_free_symbols
from quizlab.expression.tree import Apply, Derivative, Multiply, Node, Symbol, map_children, walk_tree
from quizlab.messages import Message
from quizlab.notation.derivations.derived_names import Definitions, split_derivative_name
from quizlab.notation.errors import ReadError
from quizlab.notation.names import CONSTANT_NAMES

# The variable of each primed bracket, until `find_implicit_functions` has chosen one.
UNKNOWN_VARIABLE = Symbol("′")
_X, _Y, _T = map(Symbol, "xyt")
_FUNCTION_LETTERS = frozenset(map(Symbol, "uvfgxy"))
_CONSTANT_LETTERS = frozenset(map(Symbol, CONSTANT_NAMES))


@dataclass(frozen=True)
class ImplicitFunctions:
    variable: Symbol
    functions: frozenset[Symbol]
    # Whether the text differentiates a letter that may be a function or a constant, or has primes that may transpose.
    is_ambiguous: bool = False

    def insert_arguments(self, node: Node) -> Node:
        """Return `node` with u as u(x) and u′ as u′(x). Raise `ReadError` at a prime if the text is ambiguous."""
        if isinstance(node, Symbol):
            base, order = split_derivative_name(node)
            if self.is_ambiguous and order and base in self.functions:
                raise ReadError(Message("read.unclear_prime"), node.span)
            is_function = base in self.functions and not self.is_ambiguous
            return Apply(base, (self.variable,), order, span=node.span) if is_function else node
        if isinstance(node, Apply):
            return replace(node, arguments=tuple(map(self.insert_arguments, node.arguments)))
        return map_children(node, self.insert_arguments)


def find_implicit_functions(trees: Sequence[Node], text: str) -> ImplicitFunctions | None:
    """Return the implicit functions of `trees`, or `None` if their primes need none.

    `trees` are the formulas of `text`, parsed with `UNKNOWN_VARIABLE` as the variable of each primed bracket.
    """
    definitions = Definitions()
    for tree in trees:
        definitions.record_tree(tree)
    symbols = {symbol for tree in trees for symbol in get_free_symbols(tree)}
    marked = {symbol: base for symbol in symbols if (base := split_derivative_name(symbol)[0]) != symbol}
    primed = {base for base in marked.values() if base not in definitions.sides and not base.indices}
    operands = [
        [symbol for symbol in definitions.collect_dependencies(body) if symbol not in (*definitions.sides, *marked)]
        for body in _iter_differentiated_bodies(trees, definitions, primed)
    ]
    if not operands:
        return None
    letters = {symbol for operand in operands for symbol in operand} - {UNKNOWN_VARIABLE}
    has_dot = any(symbol.name.endswith("dot") for symbol in marked)
    variable = _T if has_dot or _X in primed or (_T in letters and _X not in letters) else _X
    functions = (letters & (_FUNCTION_LETTERS | primed)) - {variable}
    constants = _CONSTANT_LETTERS if _CONSTANT_LETTERS.isdisjoint(functions) else frozenset()
    is_ambiguous = (
        not letters <= {variable, *functions, *constants}
        or any(constants.issuperset(operand) for operand in operands)
        or any(symbol.name.isupper() and symbol.name not in "FG" for symbol in functions)
        or (bool(functions) and not primed)
        or variable in (*primed, *definitions.sides)
        or bool(re.search(r"∘|\\circ", text))
        or _has_only_transposes(trees)
        # The name also occurs alone, so `u(x)` has been parsed as a product.
        or any(re.search(rf"{symbol.name}['′]*\((?:{variable.name}|\d+)\)", text) for symbol in functions)
    )
    return ImplicitFunctions(variable, frozenset(functions), is_ambiguous)


def _iter_differentiated_bodies(trees: Sequence[Node], definitions: Definitions, primed: set[Symbol]) -> Iterator[Node]:
    """Yield the expressions of `trees` whose derivatives involve the `primed` letters, or have several symbols.

    They are the primed brackets, the y of `y' = 2uu'` after `y = u²`, and a first equation in x and y before a y′.
    """
    brackets = [node.body for tree in trees for node in walk_tree(tree) if _is_primed_bracket(node)]
    if any(
        len(set(get_free_symbols(body)) - {UNKNOWN_VARIABLE}) > 1
        or not primed.isdisjoint(definitions.collect_dependencies(body))
        for body in brackets
    ):
        yield from brackets
    for tree in trees:
        names = {base for base, order in map(split_derivative_name, get_free_symbols(tree)) if order}
        for name in names.intersection(definitions.sides):
            if not (names & primed).isdisjoint(definitions.collect_dependencies(name)):
                yield name
    for tree in trees[:1] if _Y in primed and _X not in primed else ():
        if is_equation(tree) and not get_defined_symbol(tree) and {_X, _Y} <= set(get_free_symbols(tree)):
            yield tree


def _is_primed_bracket(node: Node) -> TypeGuard[Derivative]:
    return isinstance(node, Derivative) and node.variable == UNKNOWN_VARIABLE


def _has_only_transposes(trees: Sequence[Node]) -> bool:
    """Return whether `trees` have primed brackets and a factor follows each, as in `(u − v)'(u − v)`."""
    nodes = [node for tree in trees for node in walk_tree(tree)]
    factors = [factor for node in nodes if isinstance(node, Multiply) for factor in node.factors[:-1]]
    return 0 < sum(map(_is_primed_bracket, factors)) == sum(map(_is_primed_bracket, nodes))
