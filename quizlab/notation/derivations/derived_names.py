"""Names that are derived from a defined name, and so are not new: `y'`, `L_w` and `grad` denote derivatives."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from quizlab.expression.builders import make_call, make_product
from quizlab.expression.equations import get_defined_symbol, is_equation
from quizlab.expression.traversal import get_free_symbols, iter_comparisons, substitute_subtrees
from quizlab.expression.tree import (
    ONE,
    Add,
    Apply,
    Compare,
    Derivative,
    Divide,
    Extremum,
    Logic,
    Moment,
    Multiply,
    Negate,
    Node,
    Number,
    Power,
    Reduce,
    Symbol,
    iter_children,
    map_children,
    walk_tree,
)
from quizlab.messages import Message
from quizlab.notation.derivations.solution_names import get_base_symbols
from quizlab.notation.errors import ReadError
from quizlab.notation.names import extend_name, get_canonical_name, split_decorations
from quizlab.notation.parsing.derivative_variables import get_deviation
from quizlab.notation.printer import to_text
from quizlab.notation.shapes.inference import is_generic_index

_PARAMETER_NAMES = ("theta", "w", "W", "beta")
_INPUT_NAMES = ("x", "z", "t")
_LOSS_NAMES = ("L", "J", "l", "loss", "Obj", "obj", "cost", "nll", "mse")
_GRADIENT_NAMES = ("grad", "grads", "gradient", "deriv", "derivative", "slope")
_HESSIAN_NAMES = ("hess", "hessian")
# `w_grad` and `gradL` are other spellings of `grad_w` and `grad_L`.
_GRADIENT_SPELLING = re.compile(r"(\w+)_grad|grad([A-Zwxz])")
# `dydx` is another spelling of `y_x`.
_QUOTIENT_SPELLING = re.compile(r"d([A-Za-z])d([A-Za-z]+)")
_MAX_UNFOLDING_DEPTH = 2
_ORDER_BY_DECORATION = {"prime": 1, "dot": 1, "ddot": 2}


@dataclass
class Definitions:
    """The definitions and the symbols of the lines read so far."""

    # Maps each defined name to the left and right sides of its first definition.
    sides: dict[Symbol, tuple[Node, Node]] = field(default_factory=dict)
    seen_symbols: set[Symbol] = field(default_factory=set)
    # Maps each function that is defined in terms of a variance, as `L(μ, σ²)` is, to the indices of those parameters.
    variance_indices: dict[Symbol, tuple[int, ...]] = field(default_factory=dict)
    # The calls such as the `L(w)` of `L(w) = Σ w_i²`, whose arguments are only the names of families of symbols.
    family_calls: set[Apply] = field(default_factory=set)

    def record_parameters(self, tree: Node) -> None:
        """Record the function that `tree` defines, if one of its parameters is σ² or all of them name families."""
        match tree:
            case Compare((Apply(function, arguments, 0) as call, value, *_), ("=", *_)) if function not in self.sides:
                indices = tuple(index for index, item in enumerate(arguments) if get_deviation(item))
                if indices and not any(isinstance(node, Apply) for node in walk_tree(value)):
                    self.variance_indices[function] = indices
                elif self._has_family_parameters(call, value):
                    self.family_calls.add(call)

    def _has_family_parameters(self, call: Apply, value: Node) -> bool:
        """Return whether `value` has the arguments of `call` only as families, or through `family_calls`."""
        inner_calls = [node for node in walk_tree(value) if isinstance(node, Apply) and node in self.family_calls]
        replacements: dict[Node, Node] = {item: item.function for item in inner_calls}
        symbols = {node for node in walk_tree(substitute_subtrees(value, replacements)) if isinstance(node, Symbol)}
        names = {symbol.name for symbol in symbols if symbol.indices}
        # A loss need not show its parameters, as in `L(θ) = Π h_i`.
        names.update(_PARAMETER_NAMES if names and call.function.name in _LOSS_NAMES else ())
        families = {*map(Symbol, names), *(argument for item in inner_calls for argument in item.arguments)} - symbols
        is_density = call.function.name.partition("|")[0] in ("p", "q", "P")
        return families.issuperset(call.arguments) and call.function not in symbols and not is_density

    def record_tree(self, tree: Node) -> None:
        for statement in tree.operands if isinstance(tree, Logic) and tree.operator == "and" else (tree,):
            definition = next(iter_comparisons(statement), statement)
            if (subject := get_defined_symbol(definition)) and is_equation(definition):
                name = subject.function if isinstance(subject, Apply) else subject
                symbols = get_free_symbols(definition.operands[1])
                # A parameter that is solved for stays the variable of its loss.
                is_solved = name.name in _PARAMETER_NAMES and self.seen_symbols.issuperset((name, *symbols))
                if symbols and not is_solved:
                    self.sides.setdefault(name, (subject, definition.operands[1]))
        self.seen_symbols.update(get_free_symbols(tree))

    def resolve_derived_names(self, node: Node) -> Node:
        """Return `node` with each derived name replaced by the derivative or the function call that it denotes.

        Raise `ReadError` for a differential of a defined name, or if the variable of a derivative is ambiguous.
        """
        if isinstance(node, Symbol):
            resolved = self._resolve_symbol(node)
            return node if resolved is None else replace(resolved, span=node.span)
        if isinstance(node, Apply) and node in self.family_calls:
            return replace(node.function, span=node.span)
        if rewritten := self._rewrite_call(node):
            return self.resolve_derived_names(replace(rewritten, span=node.span))
        if isinstance(node, Apply):
            arguments = list(map(self.resolve_derived_names, node.arguments))
            for index in self.variance_indices.get(node.function, ()):
                arguments[index : index + 1] = (
                    get_deviation(item) or make_call("sqrt", item) for item in arguments[index : index + 1]
                )
            return replace(node, arguments=tuple(arguments))
        if isinstance(node, Derivative):
            return replace(node, body=self.resolve_derived_names(node.body), variable=self._resolve_variable(node))
        if isinstance(node, Compare):
            _reject_dependence_declaration(node)
        if isinstance(node, Reduce):
            self._reject_hidden_index(node)
        if isinstance(node, Multiply):
            if derivative := self._resolve_operator_derivative(node):
                return derivative
            self._reject_differential(node)
            self._reject_evaluation(node)
            factors = self._drop_derivative_arguments(node)
            if len(factors) < len(node.factors):
                return self.resolve_derived_names(make_product(*factors))
        return map_children(node, self.resolve_derived_names)

    def unfold_names(self, node: Node) -> Node:
        """Return `node` with each defined name replaced by its value, to a depth of `_MAX_UNFOLDING_DEPTH`."""
        for _ in range(_MAX_UNFOLDING_DEPTH):
            node = substitute_subtrees(node, dict(self.sides.values()))
        return node

    def find_variable(self, function: Node) -> Symbol | None:
        """Return the variable of a derivative of `function`: its only one, or else the conventional one."""
        if isinstance(function, Apply):
            name, variables = function.function.name, list(get_free_symbols(function))
        else:
            name = function.name if isinstance(function, Symbol) else ""
            variables = self.collect_dependencies(function)
        variables = [variable for variable in variables if variable not in self.sides]
        is_loss = name in _LOSS_NAMES or (not name and "x" not in {variable.name for variable in variables})
        conventional_names = (*_PARAMETER_NAMES, *_INPUT_NAMES) if is_loss else (*_INPUT_NAMES, *_PARAMETER_NAMES)
        candidates = (variable for variable in map(Symbol, conventional_names) if variable in variables)
        return variables[0] if len(variables) == 1 else next(candidates, None)

    def build_second_derivative(self, variable: Symbol) -> Node | None:
        """Return the second derivative by `variable` of the only outermost definition that depends on it."""
        names = [name for name in self.sides if name != variable and variable in self._collect_variables(name)]
        outermost = [name for name in names if all(name not in self._collect_variables(other) for other in names)]
        return self._differentiate(outermost[0], (variable, variable)) if len(outermost) == 1 else None

    def _rewrite_call(self, node: Node) -> Node | None:
        """Return what `node` denotes if it is only written like a call of a function: the product `g(1 − g)` or
        `g(1 − g)²` after `g(z) = …`, or `corr(X, Y)`.
        """
        call = node.base if isinstance(node, Power) else node
        match call:
            case Apply(function, (Add() as factor,), order) if function in self.sides:
                if function in get_free_symbols(factor):
                    name = replace(function, name=function.name + "_prime" * order)
                    return make_product(name, replace(node, base=factor) if isinstance(node, Power) else factor)
            case Apply(Symbol("corr" | "Corr" | "cor") as function, (first, second), 0) if call is node:
                return None if function in self.sides else _build_correlation(first, second)
        return None

    def _resolve_variable(self, derivative: Derivative) -> Symbol | None:
        """Return the variable of `derivative`. That of `(h²)'` is z after `h = tanh(z)`, and unclear after `h'`."""
        variable, body = derivative.variable, derivative.body
        while isinstance(body, Derivative):
            body = body.body
        # The parser takes the variable of a prime from the body.
        if variable is None or isinstance(body, Symbol) or not body.span[0] <= variable.span[0] < body.span[1]:
            return variable
        if variable in self.sides:
            return self._choose_variable(variable, variable)
        if replace(variable, name=extend_name(variable.name, "prime")) in self.seen_symbols:
            raise ReadError(Message("read.unclear_prime"), derivative.span)
        return variable

    def _resolve_operator_derivative(self, product: Multiply) -> Node | None:
        """Return the derivative that `product` denotes if it is `D_x y`, for a new D and a y that depends on x."""
        match product.factors:
            case (Symbol("D", (Symbol() as variable,)) as operator, operand) if product.operators == ("",):
                operand = self.resolve_derived_names(operand)
                is_new = operator not in self.seen_symbols and (variable.name == "t" or not is_generic_index(variable))
                if is_new and variable in self.collect_dependencies(operand):
                    return Derivative(operand, variable, span=product.span)
        return None

    def _reject_hidden_index(self, reduction: Reduce) -> None:
        """Raise `ReadError` if the body of `reduction` has a name that depends on the index only by its definition."""
        for name in get_free_symbols(reduction.body):
            if name in self.sides and reduction.index not in walk_tree(name):
                names = [item for item in (name, *self._collect_variables(name)) if item in self.sides]
                if any(_has_free_index(self.sides[item][1], reduction.index) for item in names if not item.indices):
                    message = Message("steps.hidden_index", name=to_text(name), index=to_text(reduction.index))
                    raise ReadError(message, reduction.span)

    def _reject_differential(self, product: Multiply) -> None:
        """Raise `ReadError` if `product` starts with `dy` for a defined y, even if d is also a symbol, or with `δy`
        or `Dy` for a new δ or D.
        """
        left, right, *_ = product.factors
        is_operator = left == Symbol("d") or (left in (Symbol("delta"), Symbol("D")) and left not in self.seen_symbols)
        if is_operator and product.operators[:1] == ("",) and right in self.sides:
            text = to_text(left) + to_text(right)
            raise ReadError(Message("read.differential", text=text), (left.span[0], right.span[1]))

    def _reject_evaluation(self, product: Multiply) -> None:
        """Raise `ReadError` if `product` has `L(1/2)` or `L(w_0)` for an L that is defined without a parameter list."""
        for left, right in pairwise(product.factors):
            is_argument = isinstance(right, (Number, Divide, Negate)) and not get_free_symbols(right)
            if isinstance(left, Symbol) and isinstance(right, Symbol) and left in self.sides:
                variables = self._collect_variables(left)
                is_point = right not in variables and any(base in variables for base in get_base_symbols(right))
                is_argument = is_point and right.span[1] - right.span[0] >= len(right.spelling) + 2
            if left in self.sides and is_argument and left.span[1] == right.span[0]:
                raise ReadError(Message("steps.unclear_operator", name=to_text(left)), product.span)

    def _drop_derivative_arguments(self, product: Multiply) -> list[Node]:
        """Return the factors of `product` without the `(x)` of `y(x)` or `y'(x)`, and with `y'(0)` as a call.

        Raise `ReadError` for any other argument of a derivative.
        """
        factors = list(product.factors)
        for index, (left, right) in enumerate(pairwise(product.factors), 1):
            is_atom = isinstance(right, (Symbol, Number)) and left.span[1] == right.span[0]
            width = len(right.spelling if isinstance(right, Symbol) else to_text(right))
            if is_atom and isinstance(left, Symbol) and right.span[1] - right.span[0] >= width + 2:
                derivative = self._resolve_symbol(left)
                stem, decorations = split_decorations(left.name)
                if derivative and isinstance(right, Number) and set(decorations) == {"prime"}:
                    call = Apply(Symbol(stem, left.indices), (right,), len(decorations), span=left.span)
                    factors[index - 1 : index + 1] = call, ONE
                    continue
                if isinstance(derivative, Derivative) and derivative.variable != right:
                    raise ReadError(Message("steps.unclear_derivative", name=to_text(left)), product.span)
                is_parameter = left in self.sides and right in self._collect_variables(left)
                factors[index] = ONE if isinstance(derivative, Derivative) or is_parameter else right
        return [factor for factor in factors if factor is not ONE]

    def _resolve_symbol(self, symbol: Symbol) -> Node | None:
        if symbol in self.sides:
            subject = self.sides[symbol][0]
            return subject if isinstance(subject, Apply) else None
        if symbol in self.seen_symbols:
            return None
        base, order = split_derivative_name(symbol)
        if order and base in self.sides:
            derivative, variable = self.sides[base][0], self._choose_variable(base, symbol)
            for _ in range(order):
                derivative = Derivative(derivative, variable)
            return derivative
        stem, _, label = symbol.name.partition("_")
        match label, self.sides.get(Symbol(stem)):
            case "min" | "max" as operator, (Apply(_, parameters), value) if not symbol.indices:
                variables = tuple(item for item in parameters if isinstance(item, Symbol))
                return Extremum(operator, self.unfold_names(value), variables)
        if quotient := _QUOTIENT_SPELLING.fullmatch(symbol.name):
            stem, label = quotient.groups()
        if spelling := _GRADIENT_SPELLING.fullmatch(symbol.name):
            stem, label = "grad", spelling[1] or spelling[2]
        subscripts = (Symbol(get_canonical_name(label)),) if label else symbol.indices
        has_loss = any(name.name in _LOSS_NAMES for name in self.sides)
        is_gradient_letter = stem == "g" and subscripts and has_loss and Symbol("g") not in self.sides
        if (stem in (*_GRADIENT_NAMES, *_HESSIAN_NAMES) or is_gradient_letter) and self.sides:
            losses = [name for name in self.sides if name in subscripts or name.name in _LOSS_NAMES]
            base = (losses or list(self.sides))[-1]
            subscripts = subscripts if subscripts not in ((), (base,)) else (self._choose_variable(base, symbol),)
            subscripts = subscripts * 2 if stem in _HESSIAN_NAMES else subscripts
        else:
            base = Symbol(stem)
        return self._differentiate(base, subscripts) if base in self.sides and subscripts else None

    def _differentiate(self, name: Symbol, subscripts: tuple[Node, ...]) -> Node | None:
        """Return the derivative of the defined `name` by each of `subscripts`, or `None` unless all are variables."""
        derivative, variables = self.sides[name][0], self._collect_variables(name)
        for subscript in subscripts:
            if not isinstance(subscript, Symbol) or is_generic_index(subscript) or subscript not in variables:
                return None
            derivative = Derivative(derivative, subscript)
        return derivative

    def _collect_variables(self, name: Symbol) -> list[Symbol]:
        """Return the symbols on which the defined `name` depends, directly or through other definitions."""
        return self.collect_dependencies(self.sides[name][1])

    def collect_dependencies(self, expression: Node) -> list[Symbol]:
        """Return the symbols of `expression` and of the definitions that it uses."""
        variables = list(get_free_symbols(expression))
        for variable in variables:
            if variable in self.sides:
                variables += [inner for inner in get_free_symbols(self.sides[variable][1]) if inner not in variables]
        return variables

    def _choose_variable(self, name: Symbol, derived_name: Symbol) -> Symbol:
        """Return the variable of the derivative of `name`. Raise `ReadError` at `derived_name` if it is unclear."""
        if (variable := self.find_variable(self.sides[name][0])) is None:
            raise ReadError(Message("steps.unclear_derivative", name=to_text(derived_name)), derived_name.span)
        return variable


def split_derivative_name(symbol: Symbol) -> tuple[Symbol, int]:
    """Return the y and the order of `y''` or `ẏ`. Any other `symbol` is returned with order 0."""
    stem, decorations = split_decorations(symbol.name)
    if not decorations or not _ORDER_BY_DECORATION.keys() >= set(decorations):
        return symbol, 0
    return Symbol(stem, symbol.indices), sum(_ORDER_BY_DECORATION[decoration] for decoration in decorations)


def _build_correlation(first: Node, second: Node) -> Node:
    variances = (Moment("Var", (item,)) for item in (first, second))
    return Divide(Moment("Cov", (first, second)), make_call("sqrt", make_product(*variances)))


def _reject_dependence_declaration(comparison: Compare) -> None:
    """Raise `ReadError` for `y = y(x)`, which would be the premise y = y·x."""
    match comparison:
        case Compare((Symbol() as name, Multiply((factor, Symbol() as variable), ("",))), ("=",)) if factor == name:
            message = Message("steps.declared_dependence", name=to_text(name), variable=to_text(variable))
            raise ReadError(message, comparison.span)


def _has_free_index(node: Node, index: Symbol) -> bool:
    if isinstance(node, Reduce) and node.index == index:
        return False
    children = node.indices if isinstance(node, Symbol) else iter_children(node)
    return node == index or any(_has_free_index(child, index) for child in children)
