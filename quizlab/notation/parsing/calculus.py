r"""Parses derivatives: `d/dx`, `∂L/∂w`, `\frac{\partial}{\partial w}`, `∇_w` and a prime on a bracketed expression."""

from __future__ import annotations

from dataclasses import replace

from quizlab.expression.traversal import get_free_symbols
from quizlab.expression.tree import Apply, Compare, Derivative, Divide, Node, Number, Symbol
from quizlab.messages import Message
from quizlab.notation.errors import ReadError
from quizlab.notation.lexer.token_tables import CLOSER_BY_OPENER
from quizlab.notation.lexer.tokenizer import GAP_NONE
from quizlab.notation.names import get_canonical_name
from quizlab.notation.parsing.calls import parse_application
from quizlab.notation.parsing.derivative_variables import accept_derived_variable, build_derivative
from quizlab.notation.parsing.probability import parse_differentiated_factor, parse_probability_suffix
from quizlab.notation.parsing.reductions import parse_script
from quizlab.notation.parsing.symbols import parse_symbol, parse_variable, to_symbol
from quizlab.notation.parsing.token_cursor import Grammar
from quizlab.notation.printer import to_text

_MAX_DERIVATIVE_ORDER = 9
_COUNTS = frozenset(map(Symbol, "mnBMNT"))


def parse_leibniz_derivative(parser: Grammar) -> Node:
    """Parse a derivative of the form `∂L/∂w`, `d/dx (…)` or `∂_x f`."""
    start = parser.consume_token().start
    if parser.accept_token("_"):
        variables = [_parse_subscript_variable(parser)]
        return _build_derivative(parser, _parse_derivative_operand(parser, variables), variables, start)
    order = _parse_derivative_order(parser)
    body = None if parser.kind == "/" else _parse_numerator(parser, "/")
    parser.expect_token("/")
    bracketed = parser.accept_token("(")
    variables = _parse_denominator_variables(parser, order, start)
    if bracketed:
        parser.expect_token(")")
    # In `(d/dx)(…)` the enclosing bracket closes before the operand.
    if body is None and parser.kind == ")" and parser.tokens[parser.bracket_pairs[parser.position] + 1].start == start:
        return _parse_operand_after_bracket(parser, variables, start)
    return _build_derivative(parser, body or _parse_derivative_operand(parser, variables), variables, start)


def _parse_operand_after_bracket(parser: Grammar, variables: list[Node], start: int) -> Node:
    """Parse the operand after a closing bracket and return its derivative with respect to `variables`.

    The bracket token is moved after the operand, where the caller that consumed the opening bracket expects it.
    """
    closer = parser.consume_token()
    node = _build_derivative(parser, _parse_derivative_operand(parser, variables), variables, start)
    parser.position -= 1
    parser.tokens[parser.position] = closer._replace(end=parser.consumed_end)
    return node


def parse_leibniz_fraction(parser: Grammar) -> Node | None:
    r"""Parse a derivative written with `\frac`; return `None` if the denominator does not start with `∂`."""
    denominator_index = parser.bracket_pairs[parser.position + 1] + 1
    if [token.kind for token in parser.tokens[denominator_index : denominator_index + 2]] != ["{", "∂"]:
        return None
    start = parser.consume_token().start
    parser.consume_token()
    parser.consume_token()
    order = _parse_derivative_order(parser)
    body = None if parser.kind == "}" else parser.to_numeric(parser.parse_sum())
    parser.expect_token("}")
    parser.consume_token()
    variables = _parse_denominator_variables(parser, order, start)
    parser.expect_token("}")
    return _build_derivative(parser, body or _parse_derivative_operand(parser, variables), variables, start)


def parse_gradient(parser: Grammar) -> Node:
    start = parser.consume_token().start
    order = _parse_derivative_order(parser)
    variable = _parse_subscript_variable(parser) if parser.accept_token("_") else None
    order = max(order, _parse_derivative_order(parser))
    # In text copied from a PDF, the θ of ∇_θ J is no longer a subscript.
    if (
        parser.scope.is_rule
        and parser.is_at("name", "name")
        and get_canonical_name(parser.token.text) in ("theta", "w")
    ):
        variable = variable or parse_variable(parser)
    body = (
        parse_differentiated_factor(parser)
        or _parse_named_function(parser)
        or _parse_derivative_operand(parser, [variable] if variable else [])
    )
    for _ in range(order):
        body = parser.attach_span(build_derivative(body, variable) if variable else Derivative(body, None), start)
    return body


def make_prime_derivative(parser: Grammar, body: Node) -> Node:
    """Return the derivative of `body` by the scope's `prime_variable`, or else by its free symbol. Raise `ReadError`
    unless it has exactly one.
    """
    symbols = (parser.scope.prime_variable,) if parser.scope.prime_variable else get_free_symbols(body)
    if len(symbols) != 1:
        raise ReadError(Message("read.unclear_prime"), (body.span[0], parser.consumed_end))
    return Derivative(body, symbols[0])


def parse_evaluation_point(parser: Grammar, derivative: Node) -> Node:
    """Parse the evaluation point `|_{w_t}` or `|_{w = w_t}` after `derivative`, the gradient of a named loss
    function.
    """
    if not isinstance(derivative, Derivative) or not isinstance(derivative.body, (Symbol, Apply)):
        raise parser.make_unexpected_token_error()
    parser.consume_token()
    parser.expect_token("_")
    point = parser.parse_power() if parser.kind == "{" else parse_variable(parser)
    if isinstance(point, Compare) and point.operators == ("=",):
        point = point.operands[1]
    loss = derivative.body.function if isinstance(derivative.body, Apply) else derivative.body
    return replace(derivative, body=Apply(loss, (parser.to_numeric(point),), span=derivative.body.span))


def _parse_named_function(parser: Grammar) -> Node | None:
    """Parse the `f(θ)` of `∇f(θ)` or the `J` of `∇J`; return `None` if no function name follows.

    A subsequent `⊙` or exponent then applies to the gradient, not to the function.
    """
    name = get_canonical_name(parser.token.text)
    is_builtin = name in ("sigma", "Sigma", "Pi", "e") or (name == "E" and name not in parser.scope.functions)
    is_loss = parser.scope.is_rule or not (name in parser.scope.values or is_builtin)
    if parser.kind != "name" or not is_loss:
        return None
    start = parser.token.start
    function = parse_symbol(parser)
    if parser.kind == "(" and isinstance(function, Symbol):
        return parser.attach_span(parse_application(parser, function), start)
    return function


def _parse_numerator(parser: Grammar, end_kind: str) -> Node:
    return parser.to_numeric(parser.parse_term(lambda: parser.kind == end_kind))


def _parse_derivative_order(parser: Grammar) -> int:
    if not parser.accept_token("^"):
        return 1
    order = parse_script(parser)
    if not isinstance(order, Number) or order.value not in range(1, _MAX_DERIVATIVE_ORDER + 1):
        raise ReadError(Message("read.bad_derivative"), order.span)
    return int(order.value)


def _parse_subscript_variable(parser: Grammar) -> Node:
    if parser.kind != "{":
        return parse_variable(parser) if parser.kind != "name" else _parse_unindexed_name(parser)
    parser.consume_token()
    variable = accept_derived_variable(parser) or parse_variable(parser)
    parser.expect_token("}")
    return variable


def _parse_unindexed_name(parser: Grammar) -> Symbol:
    token = parser.consume_token()
    return Symbol(get_canonical_name(token.text), spelling=token.text, span=token.span)


def _parse_denominator_variables(parser: Grammar, order: int, start: int) -> list[Node]:
    variables: list[Node] = []
    while len(variables) < order and parser.accept_token("∂"):
        variable = (accept_derived_variable(parser) if order == 1 else None) or _parse_denominator_variable(parser)
        # The denominator of a Hessian is ∂w ∂wᵀ; skip the transpose.
        if order > 1 and (
            parser.kind == "⊤" or (parser.kind == "^" and "T" in (parser.peek_token(1).text, parser.peek_token(2).text))
        ):
            parser.accept_token("^")
            parser.skip_group()
        variables += [variable] * (_parse_derivative_order(parser) if order > 1 else 1)
    if len(variables) != order:
        raise ReadError(Message("read.bad_derivative"), (start, parser.consumed_end))
    return variables


def _parse_denominator_variable(parser: Grammar) -> Symbol:
    """Parse one variable in a derivative's denominator, treating a superscript such as `^{(l)}` as an index."""
    if parser.is_at("name", "^", "{", "(") and not parser.scope.is_rule and (symbol := to_symbol(parser.parse_power())):
        return symbol
    variable = parse_variable(parser)
    if (names := parser.scope.probability) and variable.name in names.differentiation_variables:
        # The `(x)` of `∂D(x)` is part of the variable.
        parse_probability_suffix(parser, variable)
    if parser.scope.is_rule and parser.is_at("^", "{", "("):
        parser.consume_token()
        return replace(variable, indices=(*variable.indices, parse_script(parser)))
    return variable


def _parse_derivative_operand(parser: Grammar, variables: list[Node]) -> Node:
    """Parse the operand of a derivative with respect to `variables`.

    The operand is one term, except that in `d/dx(u) * v`, the notation of the product rule, it is only the
    bracketed expression.
    """
    if parser.is_at("name", "/", "name") and parser.token.text == parser.peek_token(2).text:
        # `∇Z / Z` is the gradient of log Z, not that of 1.
        return parser.to_numeric(parser.parse_power())
    if parser.kind not in ("(", "["):
        return parser.to_numeric(parse_differentiated_factor(parser) or parser.parse_term())
    start = parser.token.start
    next_token = parser.tokens[parser.bracket_pairs[parser.position] + 1]
    if next_token.kind in ("/", "^", "**", "⊤") or (next_token.kind in CLOSER_BY_OPENER and next_token.gap == GAP_NONE):
        return parser.to_numeric(parser.parse_term())
    body = parser.to_numeric(parser.parse_power())
    symbols = {symbol for variable in variables for symbol in get_free_symbols(variable)}
    # A count is constant, so the `(1/m)` of `∇_θ (1/m) Σ …` is a factor of the operand.
    if (
        variables
        and _COUNTS.difference(symbols).issuperset(get_free_symbols(body))
        and (isinstance(body, Divide) or not get_free_symbols(body))
    ):
        return parser.parse_term(first_factor=body)
    if not parser.is_at_operand() or parser.kind == "∂":
        return body
    next_factor = parser.parse_power()
    if symbols & set(get_free_symbols(next_factor)):
        operator, body_text, factor_text = (
            f"∂/∂{to_text(variables[0])} ",
            parser.quote_source(body.span),
            parser.quote_source(next_factor.span),
        )
        raise parser.make_ambiguity_error(
            f"{operator}({body_text} {factor_text})", f"{operator}{body_text} * {factor_text}", start
        )
    return parser.build_product([body, next_factor], [""])


def _build_derivative(parser: Grammar, body: Node, variables: list[Node], start: int) -> Node:
    for variable in reversed(variables):
        body = parser.attach_span(build_derivative(body, variable), start)
    return body
