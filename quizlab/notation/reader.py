"""Entry points that parse a complete formula, equation or condition, or raise `ReadError` with a span and a cause."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from quizlab.expression.traversal import is_condition, transform_bottom_up
from quizlab.expression.tree import Array, Call, Node, Span, Symbol, map_children, walk_tree
from quizlab.messages import Message
from quizlab.notation.applied_symbols import reject_symbol_arguments, strip_alias_arguments
from quizlab.notation.declarations import Declarations
from quizlab.notation.errors import ReadError
from quizlab.notation.implicit_indices import convert_to_one_based, insert_implicit_indices
from quizlab.notation.labels import strip_reference_label
from quizlab.notation.lexer.name_scope import NameScope
from quizlab.notation.lexer.tokenizer import Token
from quizlab.notation.name_validation import reject_undeclared_symbols, reject_unknown_words
from quizlab.notation.parsing.library_calls import ARRAY_LIBRARY_CALL
from quizlab.notation.parsing.pipeline import parse_formula, tokenize_formula
from quizlab.notation.probability.detection import add_probability_names
from quizlab.notation.shapes.missing_shapes import reject_missing_shapes
from quizlab.notation.shapes.resolver import resolve_shapes
from quizlab.notation.symbol_table import build_declared_scope, read_symbol

EMPTY_DECLARATIONS = Declarations()
_DOT_CALL = re.compile(r"\.(?:dot|matmul)\(")
_DECIMAL_COMMA = re.compile(r"(?<=\d)[,，](?=\d)")


def read_formula(
    text: str,
    declarations: Declarations = EMPTY_DECLARATIONS,
    *,
    context_trees: Sequence[Node] = (),
    span: Span | None = None,
    labels: bool = True,
) -> Node:
    """Parse `text`, or its substring at `span`, with the symbols of `context_trees` in scope.

    If `labels` is true, a leading `name =` is removed from the reference answer of a question.
    """
    scope = build_scope(declarations, context_trees=context_trees)
    tokens = tokenize_formula(text, span)
    scope = add_probability_names(scope, [tokens], declarations, context_trees)
    if labels and declarations.closed and not context_trees:
        tokens = strip_reference_label(text, tokens, scope)
    return resolve_tree(parse_tokens(text, tokens, scope, declarations), text, scope, declarations, context_trees)


@lru_cache(maxsize=256)
def read_reference(text: str, declarations: Declarations) -> Node:
    """Parse the reference answer `text`. The result is cached, because every answer to a part is compared with it."""
    return read_formula(text, declarations)


def build_scope(
    declarations: Declarations, *, context_trees: Sequence[Node] = (), texts: Iterable[str] = ()
) -> NameScope:
    """Return the scope defined by `declarations` and by the symbols used in `context_trees` and `texts`."""
    scope = replace(build_declared_scope(declarations), closed=declarations.closed)
    scope = scope.extend_from_trees(context_trees) if context_trees else scope
    return extend_scope(scope, tokenize_texts(texts), declarations)


def tokenize_texts(texts: Iterable[str]) -> list[list[Token]]:
    """Return the tokens of each of `texts` that can be tokenized."""
    token_lists: list[list[Token]] = []
    for text in texts:
        with suppress(ReadError):
            token_lists.append(tokenize_formula(text))
    return token_lists


def extend_scope(scope: NameScope, token_lists: Sequence[Sequence[Token]], declarations: Declarations) -> NameScope:
    """Return `scope` with the names that the formulas in `token_lists` use."""
    tokens = [token for token_list in token_lists for token in (*token_list, Token(",", ",", 0, 0))]
    return add_probability_names(scope.extend_from_tokens(tokens), token_lists, declarations) if tokens else scope


def read_in_scope(text: str, scope: NameScope, declarations: Declarations, *, span: Span | None = None) -> Node:
    """Parse `text`, or its substring at `span`, in a `scope` shared with other texts. Labels are not removed."""
    node = parse_tokens(text, tokenize_formula(text, span), scope, declarations)
    return resolve_tree(node, text, scope, declarations)


def parse_tokens(text: str, tokens: Sequence[Token], scope: NameScope, declarations: Declarations) -> Node:
    """Parse the `tokens` of `text`, and resolve aliases."""
    if declarations.applied_aliases:
        tokens = strip_alias_arguments(text, tokens, scope, declarations)
    node = parse_formula(text, tokens, scope.extend_from_tokens(tokens))
    return _resolve_aliases(node, scope) if scope.aliases else node


def _resolve_aliases(node: Node, scope: NameScope) -> Node:
    """Return `node` with its aliases resolved. A declared `Q_R` keeps its subscript even if `R` is an alias."""
    if isinstance(node, Symbol) and node in scope.symbols:
        return scope.resolve_alias(node)
    return scope.resolve_alias(map_children(node, lambda child: _resolve_aliases(child, scope)))


def resolve_tree(
    node: Node,
    text: str,
    scope: NameScope,
    declarations: Declarations,
    context_trees: Sequence[Node] = (),
    *,
    is_python: bool = False,
) -> Node:
    """Resolve the implicit indices and shapes of `node`, parsed from `text`, and validate its names.

    With `is_python`, `*` and powers are elementwise even if `text` has no library call.
    """
    if scope.ranges:
        node = convert_to_one_based(insert_implicit_indices(node, scope, context_trees), scope, text)
    if declarations.closed:
        reject_undeclared_symbols(
            node, scope, text, map(read_symbol, declarations.symbols), is_answer=bool(context_trees)
        )
    elif context_trees:
        reject_unknown_words(node, scope)
    if context_trees and not scope.arrays and not any(map(scope.has_array, context_trees)):
        _reject_unintended_vectors(node, text, context_trees)
        reject_symbol_arguments(node)
    if not declarations.closed:
        reject_missing_shapes(node, text, scope, is_answer=bool(context_trees))
    if declarations.shapes or scope.has_array(node):
        is_python |= bool(ARRAY_LIBRARY_CALL.search(text))
        return resolve_shapes(
            node, declarations, context_trees, is_python=is_python, has_dot_call=bool(_DOT_CALL.search(text))
        )
    if any(isinstance(subtree, Call) and subtree.function == "norm" for subtree in walk_tree(node)):
        return transform_bottom_up(node, _replace_norm_with_abs)
    return node


def _reject_unintended_vectors(node: Node, text: str, context_trees: Sequence[Node]) -> None:
    """Raise `ReadError` if an array literal in the scalar expression `node` is an interval or a decimal comma.

    `(0, 2)` is an interval if a tree in `context_trees` is a condition; `(1 - 0,5)` has a decimal comma.
    """
    if isinstance(node, Array) and any(map(is_condition, context_trees)):
        raise ReadError(Message("read.bare_interval"), node.span)
    for subtree in walk_tree(node):
        for entry in subtree.items[:-1] if isinstance(subtree, Array) else ():
            if comma := _DECIMAL_COMMA.match(text, entry.span[1]):
                raise ReadError(Message("read.decimal_comma"), comma.span())


def _replace_norm_with_abs(node: Node) -> Node:
    if isinstance(node, Call) and node.function == "norm":
        return Call("abs", node.arguments[:1], span=node.span)
    return node
