"""Decides which joint distribution a written name denotes: `p`, `P`, `p_θ`, `p(x; θ)` and `p(x|θ)` can be one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from quizlab.checking.algebra.budget import ProofAbortedError
from quizlab.checking.probability.signature import Signature
from quizlab.checking.probability.terms import iter_nodes
from quizlab.checking.probability.variables import (
    INDEX_NAMES,
    PARAMETER_STEMS,
    get_arguments,
    get_stems,
    get_variable_stem,
    iter_variables,
)
from quizlab.expression.traversal import iter_comparisons
from quizlab.expression.tree import Apply, Derivative, Information, Node, Probability, Symbol, walk_tree
from quizlab.notation.names import get_stem
from quizlab.notation.printer import to_text


@dataclass(frozen=True)
class Term:
    """A probability with its parameters, by stem, separated from its conditions."""

    letter: str
    parameters: frozendict[str, Node]
    targets: tuple[Node, ...]
    conditions: tuple[Node, ...]

    @property
    def shape(self) -> tuple[str, frozenset[str], frozenset[str]]:
        return self.letter, get_stems(self.targets), get_stems(self.conditions)


@dataclass(frozen=True)
class Families:
    signature: Signature

    def split_term(self, probability: Probability) -> Term:
        signature, name = self.signature, probability.name
        stem = get_stem(name.name)
        letter = {"P": "p", "Q": "q"}.get(stem, stem) + name.name.removeprefix(stem)
        parameters: dict[str, Node] = {}
        conditions: list[Node] = []
        stems = get_stems(get_arguments(probability))
        for index in name.indices:
            index_stem = get_variable_stem(index) if isinstance(index, Symbol) else ""
            if index_stem in PARAMETER_STEMS:
                conditions.append(index)
            elif index_stem in stems or (not probability.targets and index_stem in signature.variable_stems):
                # The subscript of p_X(x) repeats the variable.
                continue
            elif INDEX_NAMES.isdisjoint(symbol.name for symbol in iter_nodes(Symbol, index)):
                letter += f"_{to_text(index)}"
            else:
                parameters[f"index{len(parameters)}"] = index
        kept = []
        for item in (*probability.conditions, *conditions, *probability.parameters):
            item_stem = get_variable_stem(item) if isinstance(item, Symbol) else ""
            is_explicit = item in probability.parameters and item_stem not in signature.variable_stems
            if item_stem in signature.parameter_stems or is_explicit:
                parameters[item_stem + "′" * sum(key.startswith(item_stem) for key in parameters)] = item
            else:
                kept.append(item)
        return Term(letter, frozendict(parameters), probability.targets, tuple(kept))

    @cached_property
    def _terms(self) -> tuple[Term, ...]:
        return tuple(map(self.split_term, self.signature.terms))

    @cached_property
    def _parameter_values(self) -> dict[str, dict[str, list[Node]]]:
        values: dict[str, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
        for term in self._terms:
            for stem, value in term.parameters.items():
                values[term.letter][stem] += [] if value in values[term.letter][stem] else [value]
        return values

    @cached_property
    def default_letter(self) -> str:
        """The distribution of a moment that names none."""
        letters = {term.letter for term in self._terms}
        return letters.pop() if len(letters) == 1 else "p"

    def get_omitted_parameters(self, term: Term) -> dict[str, Node]:
        """Return the parameters that `term` lacks, and that another term with one of its variables has."""
        stems = get_stems((*term.targets, *term.conditions))
        related = [
            other
            for other in self._terms
            if other.letter == term.letter and not stems.isdisjoint(get_stems((*other.targets, *other.conditions)))
        ]
        omitted = {stem for other in related for stem in other.parameters} - term.parameters.keys()
        values = self._parameter_values[term.letter]
        return {stem: Symbol(stem) if Symbol(stem) in values[stem] else values[stem][0] for stem in sorted(omitted)}

    def get_implicit_parameters(self, term: Term) -> dict[str, Node]:
        """Return θ for `term` if the text has θ only as the variable of a gradient, as in `∇ log π(a|s)`."""
        has_policy = any(other.letter == "pi" for other in self._terms)
        variable = self.signature.gradient_variable
        return (
            {variable.name: variable} if self._is_gradient_implicit and (term.letter == "pi" or not has_policy) else {}
        )

    @cached_property
    def _is_gradient_implicit(self) -> bool:
        signature = self.signature
        variable = signature.gradient_variable
        indices = [index for symbol in signature.select_nodes(Symbol) for index in symbol.indices]
        arguments = [
            item for call in signature.select_nodes(Apply) if len(call.arguments) > 1 for item in call.arguments
        ]
        is_written = variable in (*indices, *arguments) or any(
            variable in term.parameters.values() for term in self._terms
        )
        return (
            bool(signature.select_nodes(Derivative)) and variable.name in signature.parameter_stems and not is_written
        )

    @cached_property
    def mixed_letters(self) -> frozenset[str]:
        """The letters that are written both with and without a parameter, as in `p_θ(x|z) p(z)`."""
        return frozenset(term.letter for term in self._terms if self.get_omitted_parameters(term))

    def has_several_values(self, letter: str) -> bool:
        return any(len(values) > 1 for values in self._parameter_values[letter].values())

    @cached_property
    def contrasts_parameters(self) -> bool:
        """Whether one expression has the same density with and without a parameter, as `KL(p ‖ p_θ)` does."""
        sides = [side for tree in self.signature.trees for item in iter_comparisons(tree) for side in item.operands]
        for side in (*sides, *(tree for tree in self.signature.trees if not any(iter_comparisons(tree)))):
            terms = [self.split_term(item) for item in self._iter_densities(side)]
            variants = {(term.shape, frozenset(term.parameters)) for term in terms if term.letter != "pi"}
            if len(variants) > len({shape for shape, _ in variants}):
                return True
        return False

    def _iter_densities(self, tree: Node) -> Iterator[Probability]:
        for node in walk_tree(tree):
            if isinstance(node, Probability):
                yield node
            elif isinstance(node, Information):
                yield from (Probability(item, ()) for item in (*node.first, *node.second) if isinstance(item, Symbol))

    def complete_density(
        self, reference: Node, variables: Sequence[Node], context: Sequence[Node] = ()
    ) -> tuple[Probability, bool]:
        """Return the density that `reference` abbreviates, and whether the text allows no other reading.

        `reference` is a name such as `q`, or `q(·|x)`. `variables` are its targets, if they are known. The
        probabilities in the trees `context` take precedence over those in the rest of the text.
        """
        if isinstance(reference, Probability) and reference.targets:
            return reference, True
        name = reference.name if isinstance(reference, Probability) else reference
        if not isinstance(name, Symbol):
            raise ProofAbortedError
        nearby = [term for term in iter_nodes(Probability, *context) if term.targets]
        candidates = self._find_candidates(name, variables, nearby) or self._find_candidates(
            name, variables, self.signature.terms
        )
        if isinstance(reference, Probability):
            return replace(reference, targets=tuple(variables) or self._require_targets(candidates)), True
        if not candidates and get_stems(variables) == {"tau"}:
            # In `E_{τ∼π}`, the density of the trajectory may have another letter.
            candidates = [term for term in self.signature.terms if get_stems(term.targets) == {"tau"}]
            name = candidates[0].name if candidates else name
        if not candidates:
            return Probability(name, tuple(variables) or self._guess_variables(context)), True
        chosen = min(candidates, key=lambda term: len(self.split_term(term).conditions))
        shapes = {self.split_term(term).shape for term in candidates}
        is_marginal = bool(variables) and not self.split_term(chosen).conditions
        full_name = name if name.indices or self.contrasts_parameters else chosen.name
        if name.indices:
            # The subscript of `E_{p_θ}` replaces the parameters of `p(x; θ)`.
            chosen = Probability(name, chosen.targets, self.split_term(chosen).conditions)
        completed = replace(chosen, name=full_name, targets=tuple(variables) or chosen.targets)
        return completed, len(shapes) == 1 or is_marginal

    def _find_candidates(
        self, name: Symbol, variables: Sequence[Node], terms: Sequence[Probability]
    ) -> list[Probability]:
        letter = self.split_term(Probability(name, tuple(variables))).letter
        candidates = [
            term
            for term in terms
            if self.split_term(term).letter == letter
            and (get_stems(term.targets) == get_stems(variables) if variables else True)
        ]
        exact = [term for term in candidates if term.name == name]
        # `P(X = x)` is a density of X.
        return [replace(term, targets=tuple(iter_variables(term.targets))) for term in exact or candidates]

    @staticmethod
    def _require_targets(candidates: Sequence[Probability]) -> tuple[Node, ...]:
        if len({get_stems(term.targets) for term in candidates}) != 1:
            raise ProofAbortedError
        return candidates[0].targets

    def _guess_variables(self, context: Sequence[Node]) -> tuple[Node, ...]:
        """Return the variable of a density that is never written with one: the only variable of the text."""
        if len(self.signature.variable_stems) != 1:
            raise ProofAbortedError
        (stem,) = self.signature.variable_stems
        symbols = [symbol for symbol in iter_nodes(Symbol, *context) if get_variable_stem(symbol) == stem]
        if context and not symbols:
            raise ProofAbortedError
        return (symbols[0] if symbols else Symbol(stem),)


@lru_cache(maxsize=16)
def get_families(signature: Signature) -> Families:
    return Families(signature)
