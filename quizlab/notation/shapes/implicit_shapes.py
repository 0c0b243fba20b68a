"""Infers the shapes of a text that declares none, from its transposes, norms and products.

A capital letter is a matrix and a Greek rate is a scalar. Other letters are tried as scalars and as vectors, and the
shapes are determined if exactly one choice is consistent. Sizes are equal only where the text forces it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise, product
from math import prod
from typing import Literal

from quizlab.expression.traversal import get_free_symbols
from quizlab.expression.tree import (
    ZERO,
    Add,
    Call,
    Compare,
    Constant,
    Derivative,
    Divide,
    Logic,
    Multiply,
    Negate,
    Node,
    Number,
    Power,
    Symbol,
    walk_tree,
)
from quizlab.notation.shapes.missing_shapes import RATE_NAMES

type _Kind = Literal["scalar", "vector", "matrix"]
# A pair of size variables. Variable 0 is the size 1.
type _Sizes = tuple[int, int]

MAX_CHOICE_COUNT = 256
_SCALAR: _Sizes = (0, 0)
_T, _IDENTITY = Symbol("T"), Symbol("I")
_SIZE_NAMES = ("n", "d", "m", "N", "k", "p", "q", "r", "s")
_ELEMENTWISE_FUNCTIONS = frozenset({"exp", "log", "sqrt", "sigmoid", "tanh", "relu", "softmax"})


class _InconsistentShapesError(Exception):
    """The chosen kinds do not fit the text, or the text has notation whose shapes are not inferred."""


def infer_declarations(trees: Sequence[Node]) -> dict[str, str] | None:
    """Return the shape declarations that the unresolved `trees` determine, or `None` if they determine none."""
    nodes = [node for tree in trees for node in walk_tree(tree)]
    symbols = [symbol for tree in trees for symbol in get_free_symbols(tree) if symbol not in (_T, _IDENTITY)]
    if any(symbol.indices for symbol in symbols):
        return None
    array_stems = {_get_stem(node) for node in _iter_array_operands(nodes) if isinstance(node, Symbol)}
    kinds = {stem: _list_kinds(stem, is_array=stem in array_stems) for stem in map(_get_stem, symbols)}
    if prod(map(len, kinds.values())) > MAX_CHOICE_COUNT:
        return None
    solvers = [_SizeSolver(dict(zip(kinds, choice, strict=True))) for choice in product(*kinds.values())]
    consistent = [solver for solver in solvers if solver.is_consistent(trees)]
    return consistent[0].format_declarations(symbols) if len(consistent) == 1 else None


def has_identity_factor(tree: Node) -> bool:
    """Return whether `tree` has a factor or a base such as `(A + I)` or `(λI − A)`, in which I is the identity."""
    for node in walk_tree(tree):
        for factor in node.factors if isinstance(node, Multiply) else (node.base,) if isinstance(node, Power) else ():
            if isinstance(factor, Add) and len(factor.terms) == 2:
                names = {symbol.name for symbol in get_free_symbols(factor)}
                if _IDENTITY.name in names and not names.isdisjoint("ABHKMPW"):
                    return True
    return False


def _get_stem(symbol: Symbol) -> str:
    """Return the name whose shape `symbol` shares: `w*` and `ŵ` have that of w."""
    return symbol.name.removesuffix("_star").removesuffix("_hat")


def _get_transposed_operand(node: Node) -> Node | None:
    match node:
        case Call("transpose", (operand,)):
            return operand
        case Power(operand, exponent) if exponent == _T:
            return operand
    return None


def _iter_array_operands(nodes: Sequence[Node]) -> Iterator[Node]:
    """Yield the operands that are transposed, follow a transpose or are inside a norm."""
    for node in nodes:
        if operand := _get_transposed_operand(node):
            yield operand
        elif isinstance(node, Call) and node.function == "norm":
            yield node.arguments[0]
        elif isinstance(node, Multiply):
            yield from (right for left, right in pairwise(node.factors) if _get_transposed_operand(left))


def _list_kinds(stem: str, *, is_array: bool) -> tuple[_Kind, ...]:
    if stem in ("L", "J", "N") and not is_array:
        return ("scalar",)
    if stem[0].isupper():
        return ("matrix",)
    if is_array or stem in ("u", "v", "w", "x"):
        return ("vector",)
    return ("scalar",) if stem in RATE_NAMES or stem in ("n", "m", "k", "t") else ("scalar", "vector")


@dataclass
class _SizeSolver:
    """Unifies the sizes of a text in which each name has its kind in `kinds`."""

    kinds: Mapping[str, _Kind]
    symbol_sizes: dict[str, _Sizes] = field(default_factory=dict)
    parents: dict[int, int] = field(default_factory=dict)
    variables: Iterator[int] = field(default_factory=lambda: count(1))

    def is_consistent(self, trees: Sequence[Node]) -> bool:
        try:
            for tree in trees:
                self._infer_sizes(tree)
        except _InconsistentShapesError:
            return False
        return True

    def format_declarations(self, symbols: Sequence[Symbol]) -> dict[str, str] | None:
        """Return the shapes of the arrays among `symbols`. If there is one size, the text's n or d names it."""
        sizes = {
            symbol.name: [self._find_root(size) for size in self.symbol_sizes[_get_stem(symbol)] if size]
            for symbol in symbols
        }
        roots = list(dict.fromkeys(root for shape in sizes.values() for root in shape))
        written_names = [name for name in _SIZE_NAMES[:4] if self.kinds.get(name) == "scalar"]
        new_names = [name for name in _SIZE_NAMES if name not in self.kinds]
        names = dict(zip(roots, written_names if len(roots) == len(written_names) == 1 else new_names, strict=False))
        if not roots or len(names) < len(roots):
            return None
        return {name: " x ".join(names[root] for root in shape) for name, shape in sizes.items() if shape}

    def _find_root(self, size: int) -> int:
        while size in self.parents:
            size = self.parents[size]
        return size

    def _unify_sizes(self, first: int, second: int) -> None:
        first, second = self._find_root(first), self._find_root(second)
        if first != second:
            _require_consistent(bool(first and second))
            self.parents[first] = second

    def _unify_operands(self, operands: Sequence[Node]) -> _Sizes:
        """Return the common sizes of `operands`. The literal 0 has any shape."""
        shapes = [self._infer_sizes(operand) for operand in operands if operand != ZERO] or [_SCALAR]
        for first, second in pairwise(shapes):
            self._unify_sizes(first[0], second[0])
            self._unify_sizes(first[1], second[1])
        return shapes[0]

    def _infer_sizes(self, node: Node) -> _Sizes:
        if operand := _get_transposed_operand(node):
            return self._infer_sizes(operand)[::-1]
        match node:
            case Number() | Constant():
                return _SCALAR
            case Symbol():
                return self._infer_symbol_sizes(node)
            case Negate(inner):
                return self._infer_sizes(inner)
            case Add(operands) | Compare(operands):
                return self._unify_operands(operands)
            case Logic(_, operands):
                return max(map(self._infer_sizes, operands))
            case Multiply(factors, operators) if "⊙" not in operators:
                return self._infer_product_sizes(factors)
            case Divide(numerator, denominator) if self._infer_sizes(denominator) == _SCALAR:
                return self._infer_sizes(numerator)
            case Power(base, exponent) if self._infer_sizes(exponent) == _SCALAR:
                return self._infer_square_sizes(base)
            case Call(function, (argument, *_)):
                return self._infer_call_sizes(function, argument)
            case Derivative(body, Symbol() as variable):
                output_sizes, input_sizes = self._infer_sizes(body), self._infer_sizes(variable)
                _require_consistent(output_sizes == _SCALAR)
                return input_sizes
            case Derivative(body, None) if self._infer_sizes(body) == _SCALAR:
                return next(self.variables), 0
        raise _InconsistentShapesError

    def _infer_symbol_sizes(self, symbol: Symbol) -> _Sizes:
        if symbol == _IDENTITY:
            return (size := next(self.variables)), size
        _require_consistent((stem := _get_stem(symbol)) in self.kinds)
        if stem not in self.symbol_sizes:
            rows, columns = next(self.variables), next(self.variables)
            shapes = {"scalar": _SCALAR, "vector": (rows, 0), "matrix": (rows, columns)}
            self.symbol_sizes[stem] = shapes[self.kinds[stem]]
        return self.symbol_sizes[stem]

    def _infer_square_sizes(self, node: Node) -> _Sizes:
        sizes = self._infer_sizes(node)
        self._unify_sizes(*sizes)
        return sizes

    def _infer_product_sizes(self, factors: Sequence[Node]) -> _Sizes:
        result = _SCALAR
        for sizes in map(self._infer_sizes, factors):
            if _SCALAR in (result, sizes):
                result = max(result, sizes)
            else:
                self._unify_sizes(result[1], sizes[0])
                result = result[0], sizes[1]
        return result

    def _infer_call_sizes(self, function: str, argument: Node) -> _Sizes:
        if function in ("trace", "det", "inverse"):
            sizes = self._infer_square_sizes(argument)
            return sizes if function == "inverse" else _SCALAR
        sizes = self._infer_sizes(argument)
        if function == "norm":
            _require_consistent(sizes != _SCALAR)
            return _SCALAR
        _require_consistent(function in _ELEMENTWISE_FUNCTIONS or (function == "abs" and sizes == _SCALAR))
        return sizes


def _require_consistent(condition: bool) -> None:
    if not condition:
        raise _InconsistentShapesError
