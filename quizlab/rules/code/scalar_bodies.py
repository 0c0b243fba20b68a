"""Interpretation of a function for one example with one feature, so that loops, indices and reshapes have no effect."""

import ast
from typing import override

from quizlab.expression.tree import Node
from quizlab.notation.names import split_words
from quizlab.python.interpreter import Interpreter
from quizlab.python.source import Source
from quizlab.python.values import Keywords, Module, Range, Sequence, Slice, Tensor, Value, is_full_slice, make_sequence

_LAYOUT_FUNCTIONS = frozenset(split_words("reshape flatten view expand_dims unsqueeze atleast_2d transpose sum"))


class ScalarInterpreter(Interpreter):
    def __init__(self, source: Source) -> None:
        super().__init__(source)
        self._shape = make_sequence(Tensor(self.make_input(name).node) for name in ("n_rows", "n_columns"))

    @override
    def to_node(self, value: Value) -> Node:
        is_single = isinstance(value, Sequence) and len(value.entries) == 1
        return super().to_node(value.entries["#0"] if is_single and isinstance(value, Sequence) else value)

    @override
    def get_attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Tensor) and name in ("shape", "size"):
            return self._shape if name == "shape" else self._shape.items[0]
        if isinstance(owner, Tensor) and owner.definition and not self.find_member(owner, name):
            return self.get_entry(owner, f".{name}")
        return super().get_attribute(owner, name)

    @override
    def get_item(self, owner: Value, index: Value) -> Value:
        if isinstance(owner, Tensor) and self._selects_any_entry(index):
            return Tensor(self.to_node(owner), is_array=True)
        return super().get_item(owner, index)

    @override
    def assign_target(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Subscript) and isinstance(owner := self.evaluate_expression(target.value), Tensor):
            is_whole = self._selects_any_entry(self.evaluate_expression(target.slice))
            self.mutate_tensor(owner, value if is_whole else self.make_opaque(owner, value))
        else:
            super().assign_target(target, value)

    def _selects_any_entry(self, index: Value) -> bool:
        """Return whether `index` is a loop variable, an input or a full slice, rather than a position or a mask."""
        if isinstance(index, Sequence):
            return all(map(self._selects_any_entry, index.items))
        if isinstance(index, Slice):
            return is_full_slice(index)
        return isinstance(index, Module | None) or self.is_input(index)

    @override
    def list_items(self, iterable: Value) -> list[Value]:
        if isinstance(iterable, Range) and self.to_integer(Tensor(iterable.stop or iterable.start)) is None:
            is_complete = (self.to_integer(Tensor(iterable.start)), self.to_integer(Tensor(iterable.step))) == (0, 1)
            if is_complete and self.is_input(Tensor(iterable.stop or iterable.start)):
                return [self.make_input("index")]
        if isinstance(iterable, Tensor):
            return [Tensor(self.to_node(iterable), is_array=True)]
        return super().list_items(iterable)

    @override
    def call_value(self, function: Value, arguments: list[Value], keywords: Keywords) -> Value:
        name = function.path[-1] if isinstance(function, Module) else ""
        match arguments:
            case [Tensor()] if name in ("len", "size", "shape"):
                return self._shape if name == "shape" else self._shape.items[0]
            case [Tensor() | Sequence() as array, *_] if name in (*_LAYOUT_FUNCTIONS, "array", "mean"):
                if isinstance(array, Tensor) or len(array.entries) == 1:
                    return self.call_method(Tensor(self.to_node(array), is_array=True), name, [], {})
        return super().call_value(function, arguments, keywords)

    @override
    def call_method(self, owner: Value, name: str, arguments: list[Value], keywords: Keywords) -> Value:
        if isinstance(owner, Tensor) and not owner.definition and name in (*_LAYOUT_FUNCTIONS, "mean"):
            return self.apply_function(name, owner) if name in ("sum", "mean") else self.copy_value(owner)
        return super().call_method(owner, name, arguments, keywords)
