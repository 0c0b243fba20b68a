"""The name information that the lexer and the parser use to disambiguate a text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice, pairwise, takewhile

from quizlab.expression.differentials import is_differential
from quizlab.expression.traversal import get_free_symbols
from quizlab.expression.tree import Apply, Array, Call, Constant, Moment, Node, Number, Power, Reduce, Symbol, walk_tree
from quizlab.notation.builtin_functions import FUNCTION_SPELLINGS
from quizlab.notation.lexer.bare_operators import OPERATOR_BY_LETTER, is_bare_operator
from quizlab.notation.lexer.token_groups import get_kind, iter_top_level_indices, skip_script
from quizlab.notation.lexer.tokenizer import GAP_NONE, Token
from quizlab.notation.names import DENSITY_BY_SPELLING, SPELLINGS, get_canonical_name, get_stem, split_decorations

_ARRAY_VALUED_FUNCTIONS = ("transpose", "eye", "ones", "zeros", "diag", "outer")
# In `D(G(z))`, the outer letter is a function only if it is one of these.
_OUTER_FUNCTION_NAMES = ("f", "g", "h", "D", "F", "G")
_SUBSCRIPTED_OPERATOR_NAMES = ("d", "e", "D", "E", "Sigma", "Pi", "sigma", "pi", "Gamma", "Delta", "delta")
_E = Constant("e")
# If the symbols are known and σ is not one of them, `σ²(z)` and `σ[z]` denote the sigmoid.
_SIGMOID_SUFFIX_PATTERNS = (["["], ["{", "("], ["^", "number", "("], ["^", "{", "number", "}", "("])


@dataclass(frozen=True)
class ProbabilityNames:
    # The stems of the names that denote distributions.
    distributions: frozenset[str]
    # The functions whose value at a point is a variable of differentiation, such as D in `∂V/∂D(x)`.
    differentiation_variables: frozenset[str]


@dataclass(frozen=True)
class NameScope:
    # The symbols that are declared or occur in a context tree (a tree that accompanies the text).
    symbols: frozenset[Symbol] = frozenset()
    # The symbols that occur outside a subscript: `Q_R` adds R to `symbols`, but not to this set.
    standalone_symbols: frozenset[Symbol] = frozenset()
    # The stems of `symbols`, and the names that occur on their own in the text.
    values: frozenset[str] = frozenset()
    # The names for which a following bracket is a function call rather than a product.
    functions: frozenset[str] = frozenset()
    arrays: frozenset[str] = frozenset()
    ranges: Mapping[Symbol, tuple[Node, Node]] = frozendict()
    aliases: Mapping[Symbol, Symbol] = frozendict()
    prime_is_transpose: bool = False
    # The functions and operators in the context trees. "E" represents any moment, and "e" Euler's number without an
    # exponent.
    operators: frozenset[str] = frozenset()
    # True in a question. A wrong answer uses up an attempt there, so `e^2x` is rejected as ambiguous instead of being
    # parsed by precedence.
    closed: bool = False
    is_rule: bool = False
    allows_approximations: bool = False
    # The variable of a primed bracket such as `(uv)'`, in a derivation that determines one.
    prime_variable: Symbol | None = None
    # The names that follow a differential sign in a text with an integral.
    integration_variables: frozenset[str] = frozenset()
    # The assignment targets of an update rule.
    assigned_names: frozenset[str] = frozenset()
    # The names whose differential occurs, such as the w and the L of `dL = 2w dw`.
    differential_names: frozenset[str] = frozenset()
    # Set if the text is probabilistic. Only then are `p(x|z)`, `E_q[…]` and `KL(q‖p)` read as probability.
    probability: ProbabilityNames | None = None

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(symbol.name for symbol in self.symbols)

    @cached_property
    def indexed_names(self) -> frozenset[str]:
        """The names that occur with an index in `symbols`."""
        return frozenset(symbol.name for symbol in self.symbols if symbol.indices)

    def is_known(self, name: str) -> bool:
        return name in self.values or name in self.functions or name in self.assigned_names

    def has_array(self, node: Node) -> bool:
        """Return whether `node` contains an array literal, an array symbol or an array-valued call."""
        return any(
            isinstance(subtree, Array)
            or (
                isinstance(subtree, Symbol)
                and (subtree.name in self.arrays or (subtree.name == "I" and bool(self.arrays)))
            )
            or (isinstance(subtree, Call) and subtree.function in _ARRAY_VALUED_FUNCTIONS)
            for subtree in walk_tree(node)
        )

    def resolve_alias(self, node: Node) -> Node:
        """Return the symbol that `node` is an alias of, or `node` itself if it is not an alias."""
        if not isinstance(node, Symbol):
            return node
        if target := self.aliases.get(node):
            return replace(node, name=target.name, indices=target.indices)
        if node not in self.symbols and (target := self.aliases.get(Symbol(node.name))):
            return replace(node, name=target.name, indices=(*target.indices, *node.indices))
        # An alias such as `a_{ij}` for `A_{ij}` applies to every index value.
        for alias, target in self.aliases.items():
            is_indexed_alias = alias.indices == target.indices and all(
                isinstance(index, Symbol) for index in alias.indices
            )
            if is_indexed_alias and (alias.name, len(alias.indices)) == (node.name, len(node.indices)):
                return node if node in self.symbols else replace(node, name=target.name)
        return node

    def extend_from_trees(self, trees: Iterable[Node]) -> NameScope:
        """Return a copy of this scope with the symbols, functions and operators of `trees` added."""
        nodes = [node for tree in trees for node in walk_tree(tree)]
        applied_functions = [node.function for node in nodes if isinstance(node, Apply)]
        function_ids = {id(function) for function in applied_functions}
        power_base_ids = {id(node.base) for node in nodes if isinstance(node, Power)}
        found_symbols = [node for node in nodes if isinstance(node, Symbol) and id(node) not in function_ids]
        subscript_node_ids = {
            id(index_node) for symbol in found_symbols for index in symbol.indices for index_node in walk_tree(index)
        }
        return replace(
            self,
            symbols=self.symbols.union(found_symbols),
            standalone_symbols=self.standalone_symbols
            | {node for node in found_symbols if id(node) not in subscript_node_ids},
            operators=self.operators
            | {_get_operator_name(node) for node in nodes if id(node) not in power_base_ids or node != _E},
            differential_names=self.differential_names
            | {item.name for node in nodes if is_differential(node) for item in get_free_symbols(node)},
            values=self.values | {get_stem(symbol.name) for symbol in found_symbols},
            functions=self.functions | {get_function_name(function) for function in applied_functions},
        )

    def extend_from_tokens(self, tokens: Sequence[Token]) -> NameScope:
        """Return a copy of this scope with the names inferred from `tokens` added.

        A letter that occurs on its own is a value, and the `g` of `g(x)` may be a function.
        """
        values, function_names = set(self.values), set()
        kinds = ["", *(token.kind for token in tokens), ""]
        for position, token in enumerate(tokens):
            if token.kind not in ("word", "name", "member") or kinds[position] in ("_", "∇"):
                continue
            name = get_canonical_name(token.text.rstrip("0123456789"))
            next_index = position + 1
            if (
                token.text == "d"
                and not self.is_rule
                and _is_differential_operator(tokens[next_index : next_index + 3])
            ):
                continue
            if (
                name == "sigma"
                and self.symbols
                and any(kinds[next_index + 1 :][: len(pattern)] == pattern for pattern in _SIGMOID_SUFFIX_PATTERNS)
            ):
                continue
            if not self.is_rule and name not in _SUBSCRIPTED_OPERATOR_NAMES and _is_single_name(token, name):
                next_index = _skip_function_subscript(tokens, next_index)
            while kinds[next_index + 1] == "'":
                next_index += 1
            if kinds[next_index + 1] == "(" or (kinds[next_index + 1] == "[" and name == "E"):
                arguments = tokens[next_index : next_index + 8]
                if _is_single_symbol_argument(arguments) or (
                    name in _OUTER_FUNCTION_NAMES and _is_call_argument(arguments)
                ):
                    function_names.add(name)
            elif _is_single_name(token, name):
                values.add(name)
        operators = self.operators | _find_distribution_operators(tokens, has_arrays=bool(self.arrays))
        for name, operator in OPERATOR_BY_LETTER.items():
            is_free = name in values | function_names and not (self.is_rule or self.is_known(name))
            if is_free and is_bare_operator(name, tokens, has_arrays=bool(self.arrays)):
                values, function_names, operators = values - {name}, function_names - {name}, operators | {operator}
        function_names -= {"Phi", "phi"} if "Phi" in operators else set()
        function_names -= values | self.assigned_names | {"E", "sigma", "Gamma", "pi", "e"}
        function_names = {name for name in function_names if len(name) == 1 or (name in SPELLINGS and not self.is_rule)}
        return replace(
            self,
            values=frozenset(values - self.functions | self.values),
            functions=self.functions | function_names,
            differential_names=self.differential_names.union(_iter_differential_names(tokens, self)),
            operators=operators,
            integration_variables=self.integration_variables | _find_integration_variables(tokens),
        )


def _find_distribution_operators(tokens: Sequence[Token], *, has_arrays: bool) -> set[str]:
    """Return the named densities that `tokens` apply, and "Phi" if they apply the normal distribution function."""
    operators = set()
    for index, token in enumerate(tokens):
        if get_kind(tokens, index + 1) != "(":
            continue
        kinds = [tokens[item].kind for item in iter_top_level_indices(tokens, index + 1)]
        if get_canonical_name(token.text) == "Phi" and not has_arrays:
            operators.add("Phi")
        elif token.text in DENSITY_BY_SPELLING and token.text != "B":
            separator_count = sum(kind in (",", ";", "|", "mid") for kind in kinds)
            is_explicit = token.is_command or len(token.text) > 1 or get_kind(tokens, index - 1) == "="
            if separator_count > 1 or (separator_count and is_explicit):
                operators.add(DENSITY_BY_SPELLING[token.text])
    return operators


def _find_integration_variables(tokens: Sequence[Token]) -> set[str]:
    if not any(token.kind == "∫" or token.text in ("int", "integral") for token in tokens):
        return set()
    return {
        get_canonical_name(next_token.text if token.text == "d" else token.text[-1])
        for token, next_token in pairwise([*tokens, tokens[-1]])
        if token.kind in ("word", "upright") and (token.text == "d" or token.text[-2:-1] == "d")
    }


def get_function_name(function: Symbol) -> str:
    """Return the name of `function` without primes and without the suffix that encodes the position of a
    conditioning bar.
    """
    name = function.name.partition("|")[0]
    stem, decorations = split_decorations(name)
    return "_".join([stem, *(decoration for decoration in decorations if decoration != "prime")])


def _get_operator_name(node: Node) -> str:
    match node:
        case Call("exp", (Number(1),)):
            return "e"
        case Call(name) | Reduce(name) | Constant(name):
            return name
    return "E" if isinstance(node, Moment) else ""


def _is_differential_operator(next_tokens: Sequence[Token]) -> bool:
    r"""Return whether a `d` before `next_tokens` is written as an operator: `d(xy)`, `dθ`, `d log x`, `d/dx`."""
    match next_tokens:
        case [Token("(" | "[" | "function"), *_]:
            return True
        case [Token("word" | "name", text) as operand, *_]:
            return operand.gap == GAP_NONE or operand.is_command or text in FUNCTION_SPELLINGS
        case [Token("/"), Token("word", text), *_] | [Token("}"), Token("{"), Token("word", text)]:
            return text.startswith("d")
    return False


def _iter_differential_names(tokens: Sequence[Token], scope: NameScope) -> Iterator[str]:
    """Yield the names after a `d` in each formula of `tokens` that is evidently written in differentials.

    Such a formula is a lone `dL`, starts with a differential and has another, or has one of an array in an open scope.
    """
    for _, group in groupby(tokens, key=lambda token: token.kind == "," and not token.end):
        formula = list(group)
        kinds = ["", "", *(token.kind for token in formula), "", ""]
        names = {
            index: name
            for index in range(len(formula))
            if (name := _get_differential_name(formula[index : index + 4], scope)) is not None
            if kinds[index + 1] not in ("/", "_", "^") and kinds[index : index + 2] not in (["}", "{"], ["frac", "{"])
            if kinds[index + 3] != "/" or kinds[index + 4] != "word" or formula[index + 2].text[0] != "d"
        }
        is_whole = 0 in names and (len(formula) == 1 or (len(names) > 1 and "=" in kinds))
        yield from (
            name for name in names.values() if name and (is_whole or (name in scope.arrays and not scope.closed))
        )


def _get_differential_name(tokens: Sequence[Token], scope: NameScope) -> str | None:
    """Return the x if `tokens` start with `dx`, "" if they start with `d(…)`, and otherwise `None`."""
    first, *following = tokens
    if first.kind != "word" or first.text[0] != "d" or (first.text != "d" and scope.is_known(first.text)):
        return None
    if first.text != "d":
        return get_canonical_name(first.text[1:]) if len(first.text) == 2 or first.text[1:] in SPELLINGS else None
    if not _is_differential_operator(following) or following[0].kind in ("/", "}"):
        return None
    return get_canonical_name(following[0].text) if following[0].kind in ("word", "name") else ""


def _is_single_name(token: Token, name: str) -> bool:
    return token.kind != "word" or len(name) == 1 or name in SPELLINGS


def _is_single_symbol_argument(tokens: Sequence[Token]) -> bool:
    """Return whether `tokens` start with one parenthesized symbol and no preceding space: `(x)`, `(x_i)` or `(s')`.

    This form indicates a function call rather than a product.
    """
    bracket, *contents = takewhile(lambda token: token.kind != ")", tokens)
    if bracket.gap != GAP_NONE or not contents or contents[0].kind not in ("word", "name"):
        return False
    suffixes = [token.kind for token in contents[1:]]
    is_symbol = suffixes in ([], ["'"], ["mark"], ["_", "word"], ["_", "number"])
    return is_symbol and _is_single_name(contents[0], contents[0].text)


def _is_call_argument(tokens: Sequence[Token]) -> bool:
    """Return whether `tokens` start with one parenthesized call of a letter and no preceding space: `(G(z))`."""
    kinds = ["name" if token.kind == "word" and len(token.text) == 1 else token.kind for token in tokens[:6]]
    return kinds == ["(", "name", "(", "name", ")", ")"] and tokens[0].gap == tokens[2].gap == GAP_NONE


def _skip_function_subscript(tokens: Sequence[Token], index: int) -> int:
    """Return the index after the subscript at `index` if a bracket follows it, as in `h_m(x)`, or else `index`."""
    end = skip_script(tokens, index) if get_kind(tokens, index) == "_" else index
    following = (token for token in tokens[end : end + 3] if token.kind != "'")
    return end if any(token.kind == "(" and token.gap == GAP_NONE for token in islice(following, 1)) else index
