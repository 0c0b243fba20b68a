"""Checks the approximate steps of a derivation, and keeps them out of the premises of the exact ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from quizlab.checking.approximations.implied_density import ImpliedDensity, find_implied_density
from quizlab.checking.approximations.problem import NOT_DECIDED, Finding, LimitPoints, Problem, select_weakest_finding
from quizlab.checking.approximations.proportionality import (
    apply_bayes_rule,
    convert_densities_to_calls,
    distinguish_densities,
    get_head_variables,
)
from quizlab.checking.approximations.relations import check_relation
from quizlab.checking.approximations.unknown_densities import (
    check_density_relation,
    list_density_variables,
    specifies_density,
)
from quizlab.checking.derivations.density_calls import check_density_identity
from quizlab.checking.derivations.entailment import check_entailment
from quizlab.checking.derivations.obligation import DerivationContext, ProofObligation
from quizlab.checking.derivations.step_checker import StepChecker
from quizlab.checking.derivations.step_result import StepResult
from quizlab.expression.approximations import is_approximate, is_order_term, is_unspecified_constant
from quizlab.expression.builders import make_call, make_comparison, make_conjunction, make_product
from quizlab.expression.densities import get_stated_density, make_expectation
from quizlab.expression.equations import get_defined_symbol, is_equation
from quizlab.expression.traversal import (
    get_free_symbols,
    get_index_symbols,
    has_probability,
    iter_comparisons,
    substitute_subtrees,
)
from quizlab.expression.tree import (
    ONE,
    Add,
    Apply,
    Call,
    Compare,
    Comparison,
    Derivative,
    Divide,
    Logic,
    Moment,
    Multiply,
    Negate,
    Node,
    Symbol,
    iter_children,
    walk_tree,
)
from quizlab.messages import Message
from quizlab.notation.derivations.steps import Derivation, Step, UnreadableLine

MAX_LOOKAHEAD_COUNT = 6


@dataclass
class ApproximateStepChecker(StepChecker):
    derivation: Derivation = field(kw_only=True)
    # The approximate relations that are given or established, each with an unknown quantity on its left.
    facts: tuple[Compare, ...] = ()
    # The relation between the first and the last expression of the current chain, if it has an approximate link.
    approximate_chain: Compare | None = None
    # The limits that the links of the current chain have used.
    chain_limit_points: LimitPoints = frozendict()

    implied_densities: tuple[ImpliedDensity, ...] = ()

    @classmethod
    def create_checker(cls, derivation: Derivation, context: DerivationContext) -> Self:
        checker = cls(**vars(StepChecker.from_derivation(derivation, context)), derivation=derivation)
        for given in derivation.approximate_given:
            for comparison in iter_comparisons(given):
                checker._assume_relation(comparison)
        return checker

    def check_step(self, step: Step | UnreadableLine) -> StepResult:
        if not isinstance(step, Step):
            return super().check_step(step)
        if step.kind != "link" and not step.is_aside:
            self.approximate_chain, self.chain_limit_points = None, frozendict()
        if step.kind != "start" and is_approximate(step.tree):
            result = self._check_approximate_step(step)
        elif result_from_density := self._check_implied_density(step):
            return result_from_density
        elif finding := self._check_distribution(step):
            return self._apply_distribution(step, finding)
        else:
            result = super().check_step(replace(step, role="claim") if self._is_false_identity(step) else step)
            if self.approximate_chain is None or step.is_aside:
                return result
            chain = self.approximate_chain
            has_value = is_equation(step.tree) and result.step == step and step.role == "claim"
            self.approximate_chain = (
                replace(chain, operands=(chain.operands[0], *_get_sides(step)[1:])) if has_value else None
            )
        if self.approximate_chain is None or step.is_aside:
            return result
        self._record_fact(self.approximate_chain)
        return replace(result, chain_relation=self.approximate_chain)

    def skip_step(self, step: Step | UnreadableLine) -> None:
        self.approximate_chain = None
        super().skip_step(replace(step, kind="start") if isinstance(step, Step) and is_approximate(step.tree) else step)

    def is_approximation_refuted(self, relation: Node, line: int) -> bool:
        """Return whether the approximate `relation`, which `line` cites, is refuted by the steps so far."""
        step = Step(line, "relation", relation)
        return any(
            not self._is_model(item)
            and self._check_comparison(item, item.operands[0], step).entailment.status == "wrong"
            for item in iter_comparisons(relation)
        )

    def _is_false_identity(self, step: Step) -> bool:
        """Return whether `step` is an unmarked premise that misstates Bayes' rule or the product rule."""
        if step.role not in ("premise", "definition") or step.cue != "none":
            return False
        return check_density_identity(ProofObligation(step.tree, (), self.context), check_entailment).status == "wrong"

    def _check_approximate_step(self, step: Step) -> StepResult:
        tree = step.tree
        comparisons = list(iter_comparisons(tree))
        if any(isinstance(node, Logic) and node.operator != "and" for node in walk_tree(tree)):
            return StepResult(step, "undecided")
        chain = self.approximate_chain or self.chain
        is_link = step.kind == "link" and isinstance(chain, Compare) and chain.operators[0] in ("=", "≈", "∝")
        head = chain.operands[0] if is_link and isinstance(chain, Compare) else comparisons[-1].operands[0]
        self._assume_later_definitions(step)
        is_model = all(map(self._is_model, iter_comparisons(convert_densities_to_calls(tree))))
        is_model |= not self.derivation.in_question and step.kind != "link" and specifies_density(tree, self.premises)
        if step.role == "premise" or (is_model and not step.is_consequence and step is not self.derivation.steps[-1]):
            for comparison in comparisons:
                self._assume_relation(comparison)
            result = StepResult(replace(step, role="premise"), "premise", Message("steps.assumed"))
        else:
            finding = select_weakest_finding(self._check_comparison(item, head, step) for item in comparisons)
            if finding.entailment.status == "wrong" and (is_model or self.follows_unreadable_line):
                finding = NOT_DECIDED
            self.chain_limit_points = {**self.chain_limit_points, **finding.limit_points}
            entailment = finding.entailment
            sense = finding.message if entailment.is_entailed else None
            result = StepResult(
                step, entailment.status, finding.message, None, entailment, conditions=finding.conditions, sense=sense
            )
        if not step.is_aside:
            (operator,), value = comparisons[-1].operators, comparisons[-1].operands[1]
            earlier = self.approximate_chain.operators if self.approximate_chain else ()
            operators: set[Comparison] = {*earlier, operator} - {"="} or {"="}
            self.approximate_chain = Compare((head, value), tuple(operators)) if len(operators) == 1 else None
            super().check_step(Step(step.line, "start", value))
        self.follows_unreadable_line = False
        return replace(result, chain_relation=tree)

    def _check_implied_density(self, step: Step) -> StepResult | None:
        """Check `step` if it writes an expectation as an integral, and no distribution is stated."""
        density = find_implied_density(step.tree)
        if density is None or self.derivation.in_question or step.role != "claim":
            return None
        moment, value = _get_sides(step)
        earlier = next(
            (item for item in self.implied_densities if item.random_variable == density.random_variable), None
        )
        if earlier is None and any(density.random_variable in walk_tree(premise) for premise in self.premises):
            return None
        assert isinstance(moment, Moment)
        if earlier is None:
            claim = make_comparison(density.express_expectation(ONE), "=", ONE)
            if density.mean is not None:
                mean = density.express_expectation(density.random_variable)
                claim = make_conjunction(claim, make_comparison(mean, "=", density.mean))
        else:
            claim = make_comparison(earlier.express_moment(moment), "=", value)
        obligation = ProofObligation(claim, self.premises, self.context, is_rewrite=True)
        obligation, entailment, conditions = self._check_with_side_conditions(obligation)
        self.chain, self.previous_claim = step.tree, step.tree
        if not entailment.is_entailed:
            message = Message("approximation.not_density") if entailment.status == "wrong" else None
            return StepResult(step, entailment.status, message, chain_relation=step.tree)
        self.implied_densities += (density,)
        self.premises = (*obligation.premises, step.tree)
        if earlier is None:
            step = replace(step, role="premise")
            return StepResult(
                step, "premise", Message("steps.premise"), chain_relation=step.tree, conditions=conditions
            )
        return StepResult(step, entailment.status, None, obligation, entailment, None, step.tree, conditions)

    def _check_distribution(self, step: Step) -> Finding | None:
        """Check `step` if it names the distribution of a variable that the earlier steps determine."""
        density = get_stated_density(step.tree)
        if density is None or step.cue in ("assumption", "definition") or step.tree in self.premises:
            return None
        subject, variable = _get_sides(step)[0], density.arguments[0]
        known = [*self.premises, *self.facts]
        subjects = {_get_name(item.operands[0]) for item in known if isinstance(item, Compare) and _is_statement(item)}
        factors = list(iter_children(apply_bayes_rule(subject) or subject))
        has_kernel = any(fact.operands[0] == subject and fact.operators == ("∝",) for fact in self.facts)
        if has_kernel or subjects.issuperset(map(_get_name, factors)):
            # Two densities that are proportional are equal.
            return replace(self._check_comparison(Compare((subject, density), ("∝",)), subject, step), message=None)
        if _get_name(subject) in subjects or (isinstance(variable, Symbol) and variable not in subjects):
            return None
        # Two distributions with the same moment-generating function are equal.
        s, x = Symbol("s_prime"), Symbol("x_prime")
        weight = replace(density, arguments=(x, *density.arguments[1:]))
        expected = make_expectation(make_call("exp", make_product(s, x)), weight)
        actual = Moment("E", (make_call("exp", make_product(s, variable)),))
        if not any(map(get_stated_density, self.premises)):
            return NOT_DECIDED
        premises = (*self.premises, make_comparison(s, "<", 0))
        obligation = ProofObligation(make_comparison(actual, "=", expected), premises, self.context, is_rewrite=True)
        _, entailment, conditions = self._check_with_side_conditions(obligation)
        return Finding(replace(entailment, counterexample=None), conditions=conditions)

    def _apply_distribution(self, step: Step, finding: Finding) -> StepResult:
        self.chain, self.approximate_chain, entailment = step.tree, None, finding.entailment
        message = Message("approximation.other_distribution") if entailment.status == "wrong" else None
        return StepResult(
            replace(step, role="claim"),
            entailment.status,
            message,
            None,
            entailment,
            chain_relation=step.tree,
            conditions=finding.conditions,
        )

    def _check_comparison(self, comparison: Compare, head: Node, step: Step) -> Finding:
        (left, right), (operator,) = comparison.operands, comparison.operators
        stated = {regime.variable: regime.point for regime in self.derivation.regimes if regime.line <= step.line}
        limit_points = {**self.chain_limit_points, **stated}
        premises = self.get_premises_after_error() if self.get_premises_after_error else self.premises
        obligation = ProofObligation(comparison, premises, self.context)
        if self.context.signature is not None:
            return self._check_probabilistic_comparison(obligation, head, step)
        problem = Problem(left, right, obligation, limit_points)
        variables = get_head_variables(head)
        values = dict(self._iter_known_values(comparison, variables))
        if operator == "∝" and left not in values:
            left = apply_bayes_rule(left) or left
        substituted = replace(problem, left=substitute_subtrees(left, values), right=substitute_subtrees(right, values))
        # The known kernel comes first, because the check of an unknown density fails slowly.
        has_kernel = operator == "∝" and left in values
        if has_kernel and (finding := check_relation(substituted, operator, variables)).entailment.is_entailed:
            return finding
        finding = check_relation(problem, operator, variables)
        if finding.entailment.is_entailed or substituted == problem:
            return finding
        fallback = check_relation(substituted, operator, variables)
        return finding if fallback.entailment.status == "undecided" else fallback

    def _check_probabilistic_comparison(self, obligation: ProofObligation, head: Node, step: Step) -> Finding:
        """Check the claim of `obligation` on one joint distribution, and then with its densities as plain functions."""
        finding = check_density_relation(obligation, list_density_variables(head) or _find_parameter(obligation.claim))
        claim, head = map(convert_densities_to_calls, (obligation.claim, head))
        if finding.entailment.is_entailed or has_probability(claim) or not isinstance(claim, Compare):
            return finding
        premises = tuple(x for x in map(convert_densities_to_calls, obligation.premises) if not has_probability(x))
        conditions = tuple(item for item in self.context.assumptions.conditions if not has_probability(item))
        assumptions = replace(self.context.assumptions, conditions=conditions)
        context = replace(self.context, assumptions=assumptions, signature=None)
        checker = replace(self, context=context, premises=premises, get_premises_after_error=None)
        plain = checker._check_comparison(claim, head, step)
        is_about_facts = any(fact.operands[0] in walk_tree(claim) for fact in self.facts)
        if plain.entailment.is_entailed or not has_probability(obligation.claim):
            return plain
        # The joint distribution does not satisfy the approximate relations that were assumed.
        return NOT_DECIDED if is_about_facts and plain.entailment.status != "wrong" else finding

    def _iter_known_values(self, comparison: Compare, variables: Sequence[Symbol]) -> Iterator[tuple[Node, Node]]:
        """Yield each unknown quantity and the value that may replace it in `comparison`, by one of `facts`."""
        for fact in self.facts:
            subject, value = fact.operands
            if fact.operators == ("∝",):
                # The omitted factor must not depend on `variables`, and the quantity must not be a term of a sum.
                covers_variables = set(variables) <= set(get_head_variables(subject) or variables)
                is_factor = comparison.operators == ("∝",) and _is_only_factor(subject, comparison)
                if covers_variables and (is_factor or _is_logarithm_up_to_constant(subject, comparison)):
                    yield subject, value
            elif fact.operators == comparison.operators and (
                fact.operators == ("≈",) or subject in comparison.operands
            ):
                yield subject, value

    def _is_model(self, comparison: Compare) -> bool:
        """Return whether `comparison` specifies a quantity about which nothing is known, as `C ≈ 6ND` does."""
        left, right = comparison.operands
        known = [*self.premises, *self.facts]
        subjects = {
            _get_name(item.operands[0]) for tree in known for item in iter_comparisons(tree) if _is_statement(item)
        }
        calls = [node for node in walk_tree(left) if isinstance(node, Apply) and not is_order_term(node)]
        right_functions = {
            _get_name(node) for node in walk_tree(right) if isinstance(node, Apply) and not is_order_term(node)
        }
        if self.derivation.in_question:
            return False
        if isinstance(left, Symbol):
            is_mentioned = any(left in walk_tree(tree) for tree in known)
            return not is_mentioned and left not in walk_tree(right)
        calls += [node for node in walk_tree(apply_bayes_rule(left) or left) if isinstance(node, Apply)]
        is_new = bool(calls) and not right_functions and subjects.isdisjoint(map(_get_name, calls))
        return is_new and _is_product_of_calls(left)

    def _assume_relation(self, comparison: Compare) -> None:
        left, right = comparison.operands
        definition = make_comparison(left, "=", right)
        # The name stands for its approximate value, so exact steps may use it.
        if comparison.operators == ("≈",) and get_defined_symbol(definition) and not is_approximate(definition):
            self._add_premise(definition)
        else:
            self._record_fact(comparison)

    def _record_fact(self, relation: Compare) -> None:
        (relation,) = iter_comparisons(convert_densities_to_calls(relation))
        subject = relation.operands[0]
        defined_names = {_get_name(name) for premise in self.premises if (name := get_defined_symbol(premise))}
        if (isinstance(subject, Symbol) or _is_product_of_calls(subject)) and _get_name(subject) not in defined_names:
            self.facts += (relation,)

    def _assume_later_definitions(self, step: Step) -> None:
        """Assume the equations after `step` that define the symbols which it introduces, as "where m = …" does."""
        steps = self.derivation.steps
        # A second reading of a step is not among `steps`, and has no later definitions.
        index = next((index for index, other in enumerate(steps) if other is step), len(steps))
        earlier_trees = [
            *self.premises,
            *(item.tree for item in steps[:index] if isinstance(item, Step)),
            _get_sides(step)[0],
        ]
        new_symbols = {node for node in walk_tree(_get_sides(step)[-1]) if isinstance(node, Symbol)}.difference(
            *map(walk_tree, earlier_trees)
        )
        for later in steps[index + 1 : index + 1 + MAX_LOOKAHEAD_COUNT] if new_symbols else ():
            if isinstance(later, Step) and later.kind == "relation" and not is_approximate(later.tree):
                for equation in filter(is_equation, iter_comparisons(later.tree)):
                    symbols = get_free_symbols(equation.operands[0])
                    if (
                        len(symbols) == 1
                        and symbols[0] in new_symbols
                        and not any(isinstance(node, (Apply, Derivative)) for node in walk_tree(equation.operands[0]))
                    ):
                        new_symbols.remove(symbols[0])
                        self._add_premise(equation)


def _find_parameter(relation: Node) -> tuple[Symbol, ...]:
    """Return the conventional parameter of the distributions in `relation`, as a tuple that is empty if it has none."""
    symbols = get_free_symbols(relation) + get_index_symbols(relation)
    parameters = [symbol for symbol in map(Symbol, ("theta", "phi")) if symbol in symbols]
    return tuple(parameters) if len(parameters) == 1 else ()


def _get_sides(step: Step) -> tuple[Node, ...]:
    return next(iter_comparisons(step.tree)).operands


def _get_name(node: Node) -> Node:
    node = distinguish_densities(node)
    return node.function if isinstance(node, Apply) else node


def _is_statement(comparison: Compare) -> bool:
    return comparison.operators[0] in ("=", "≈", "∝")


def _is_product_of_calls(node: Node) -> bool:
    """Return whether `node` is a product of unknown functions, or the logarithm of one."""
    match node:
        case Negate(inner) | Call("log", (inner,)):
            return _is_product_of_calls(inner)
        case Multiply(factors) | Add(factors):
            return all(map(_is_product_of_calls, factors))
    return isinstance(node, Apply) and not is_order_term(node)


def _is_logarithm_up_to_constant(subject: Node, comparison: Compare) -> bool:
    """Return whether `comparison` has the form `log subject = … + const`, or that with its left side negated."""
    left, right = comparison.operands
    logarithm = make_call("log", subject)
    has_constant = isinstance(right, Add) and any(map(is_unspecified_constant, right.terms))
    return has_constant and left in (logarithm, Negate(logarithm)) and subject not in walk_tree(right)


def _is_only_factor(subject: Node, tree: Node) -> bool:
    """Return whether every occurrence of `subject` in `tree` is a factor of a side."""
    if tree == subject:
        return True
    if isinstance(tree, (Compare, Multiply, Divide)):
        return all(_is_only_factor(subject, child) for child in iter_children(tree))
    return subject not in walk_tree(tree)
