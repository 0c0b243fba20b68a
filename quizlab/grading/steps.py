"""Grading of a derivation: parsing, checking each step, diagnosing invalid steps, and checking the goal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from quizlab.checking.algebra.cpu_limit import run_with_cpu_limit
from quizlab.checking.approximations.goals import check_any_goal
from quizlab.checking.approximations.proportionality import convert_densities_to_calls
from quizlab.checking.approximations.step_checker import ApproximateStepChecker
from quizlab.checking.conditions.comparison import describe_counterexample_point
from quizlab.checking.derivations.citations import CitationChecker
from quizlab.checking.derivations.entailment import prove_inconsistent
from quizlab.checking.derivations.goals import is_goal_assumed
from quizlab.checking.derivations.index_assumptions import add_index_assumptions
from quizlab.checking.derivations.leaps import find_leap
from quizlab.checking.derivations.obligation import DerivationContext
from quizlab.checking.derivations.rereading import ROUNDED
from quizlab.checking.derivations.step_budget import STEP_CPU_SECONDS, STEP_TIMEOUT, check_step_within_budget
from quizlab.checking.derivations.step_result import StepResult
from quizlab.checking.derivations.variation import infer_variation
from quizlab.checking.probability.signature import build_signature
from quizlab.checking.verdict import LineMark, Verdict, combine_provers
from quizlab.diagnosis.steps import find_cause
from quizlab.expression.approximations import to_exact_relation
from quizlab.expression.equations import is_equation
from quizlab.expression.traversal import has_extremum
from quizlab.expression.tree import Node, Symbol
from quizlab.grading.tasks import StepsTask
from quizlab.messages import Message, UserError
from quizlab.notation.assumptions import read_assumptions
from quizlab.notation.derivations.preview import LinePreview, build_previews, format_previews
from quizlab.notation.derivations.reader import read_derivation
from quizlab.notation.derivations.steps import Derivation, Note, Step, UnreadableLine
from quizlab.notation.errors import UnsupportedNotationError
from quizlab.notation.printer import to_text
from quizlab.notation.shapes.declarations import get_declared_shapes
from quizlab.notation.shapes.inference import ShapeError

# A line with several steps gets the first of these statuses that any of its steps has.
STATUS_PRECEDENCE = ("unreadable", "wrong", "undecided", "sampled", "premise", "proved", "remark")
# Checking stops after this many steps have exceeded their budget.
MAX_TIMEOUT_COUNT = 2
PREMISE_ROLES = ("premise", "definition")
FAILURE_STATUSES = ("wrong", "unreadable")


def grade_steps(task: StepsTask) -> Iterator[Verdict]:
    """Yield a verdict for `task` after each step. No verdict is `correct` while unchecked steps remain."""
    try:
        derivation = read_derivation(
            task.answer, task.declarations, task.given, task.goal, in_question=task.in_question
        )
    except UnsupportedNotationError as error:
        yield Verdict("unreadable", (error.message,))
        return
    trees = [*derivation.given, *(step.tree for step in derivation.steps if isinstance(step, Step))]
    assumptions = add_index_assumptions(read_assumptions(derivation.declarations), trees)
    shapes = get_declared_shapes(derivation.declarations)
    stated = [step.tree for step in derivation.steps if isinstance(step, Step) and step.role in PREMISE_ROLES]
    variation = infer_variation([*trees, *filter(None, [derivation.goal])], [*derivation.given, *stated], shapes)
    signature = build_signature([*trees, *filter(None, [derivation.goal])], assumptions)
    if signature is None:
        # Each assumption is parsed alone, so its `p(θ|x)` may be a probability where that of the steps is a call.
        assumptions = replace(assumptions, conditions=tuple(map(convert_densities_to_calls, assumptions.conditions)))
    context = DerivationContext(assumptions, shapes, variation, signature)
    if prove_inconsistent((), context):
        raise UserError(Message("steps.assumptions_clash"))
    if prove_inconsistent(derivation.given, context):
        yield Verdict("wrong", (Message("steps.givens_clash"),), read_as=format_previews(build_previews(derivation)))
        return
    checker = ApproximateStepChecker.create_checker(derivation, context)
    step_results: list[StepResult] = []
    states: list[ApproximateStepChecker] = []
    marks: list[LineMark] = []
    previews = build_previews(derivation)

    def add_reading(verdict: Verdict) -> Verdict:
        return replace(
            verdict,
            notes=(*verdict.notes, *_describe_inferred_shapes(derivation)),
            read_as=format_previews(previews),
            marks=_merge_marks_by_line(marks, derivation, previews),
        )

    yield add_reading(_build_interim_verdict(step_results, marks))
    for index, step in enumerate(derivation.steps):
        if sum(result.message == STEP_TIMEOUT for result in step_results) == MAX_TIMEOUT_COUNT:
            return
        checker, step_result = check_step_within_budget(checker, step)
        step_results.append(step_result)
        states.append(checker)
        marks.append(_make_line_mark(step_result))
        if step_result.step is not step:
            steps = (*derivation.steps[:index], step_result.step, *derivation.steps[index + 1 :])
            derivation = replace(derivation, steps=steps)
            previews = build_previews(derivation)
        yield add_reading(_build_interim_verdict(step_results, marks))
        if step_result.outcome == "wrong" and (causes := _diagnose_step(step_result)):
            marks[-1] = replace(marks[-1], notes=(*marks[-1].notes, *causes))
            yield add_reading(_build_interim_verdict(step_results, marks))
    if not any(mark.status in FAILURE_STATUSES for mark in marks):
        verdict = add_reading(
            _build_final_verdict(
                derivation, step_results, context, checker.persistent_premises, in_question=task.in_question
            )
        )
        citation_checker = CitationChecker(step_results, states, checker.is_approximation_refuted)
        for citation in derivation.citations if verdict.accepted else ():
            yield add_reading(_build_interim_verdict(step_results, marks))
            is_rejected = run_with_cpu_limit(partial(citation_checker.is_rejected, citation), STEP_CPU_SECONDS)
            if is_rejected is None:
                # More time might have refuted the citation.
                yield _hand_back_line(verdict, citation.line, STEP_TIMEOUT)
                return
            if is_rejected:
                code = "steps.claim_in_words" if citation.kind == "result" else f"steps.false_{citation.kind}"
                yield _hand_back_line(verdict, citation.line, Message(code, text=citation.text[:60]))
                return
        yield _hand_back_leap(verdict, task, derivation, context) if task.in_question and verdict.accepted else verdict


def _describe_inferred_shapes(derivation: Derivation) -> tuple[Message, ...]:
    shapes = tuple(f"{to_text(Symbol(name))}: {shape}" for name, shape in derivation.inferred_shapes.items())
    return (Message("steps.inferred_shapes", shapes=shapes),) if shapes else ()


def _hand_back_leap(verdict: Verdict, task: StepsTask, derivation: Derivation, context: DerivationContext) -> Verdict:
    """Return the accepted `verdict`, or an unfinished one if `derivation` leaps over the argument."""
    reference = None
    if task.reference is not None:
        reference = read_derivation(task.reference, task.declarations, task.given, task.goal, in_question=True)
        reference = _to_exact_derivation(reference)
    derivation = _to_exact_derivation(derivation)
    if derivation.goal is None or (line := find_leap(derivation, derivation.goal, reference, context)) is None:
        return verdict
    return replace(_hand_back_line(verdict, line, Message("steps.show_how")), unfinished=True)


def _hand_back_line(verdict: Verdict, line: int, note: Message) -> Verdict:
    """Return an undecided verdict with the reading and the marks of `verdict`, and with `note` on `line`."""
    return Verdict(
        "undecided",
        (Message("steps.on_line", line=line, note=note),),
        read_as=verdict.read_as,
        marks=tuple(
            replace(mark, status="undecided", notes=(note,)) if mark.line == line else mark for mark in verdict.marks
        ),
    )


def _to_exact_derivation(derivation: Derivation) -> Derivation:
    """Return `derivation` with `=` for each `≈` and `∝`, which makes no difference to the size of a step."""
    return replace(
        derivation,
        steps=tuple(
            replace(step, tree=to_exact_relation(step.tree)) if isinstance(step, Step) else step
            for step in derivation.steps
        ),
        given=(*derivation.given, *map(to_exact_relation, derivation.approximate_given)),
        goal=derivation.goal and to_exact_relation(derivation.goal),
    )


def _make_line_mark(step_result: StepResult) -> LineMark:
    step, outcome = step_result.step, step_result.outcome
    if isinstance(step, UnreadableLine) and isinstance(step.error, ShapeError):
        outcome = "wrong"
    if step_result.message is not None:
        return LineMark(step.line, outcome, (step_result.message,))
    if outcome == "wrong":
        return LineMark(step.line, outcome, (_describe_failure(step_result),))
    notes = {"sampled": (Message("steps.sampled"),), "undecided": (Message("steps.step_undecided"),)}
    return LineMark(step.line, outcome, notes.get(outcome, ()))


def _make_note_mark(note: Note) -> LineMark:
    if note.role == "claim":
        return LineMark(note.line, "undecided", (Message("steps.claim_in_words", text=note.text[:60]),))
    if note.role == "remark":
        return LineMark(note.line, "remark", (Message("steps.remark"),))
    return LineMark(note.line, "premise", (Message("steps.assumed"),))


def _describe_failure(step_result: StepResult) -> Message:
    entailment, step = step_result.entailment, step_result.step
    if entailment is None or entailment.counterexample is None or not isinstance(step, Step):
        return (entailment and entailment.cause) or Message("steps.does_not_follow")
    counterexample = entailment.counterexample
    point_text = describe_counterexample_point(counterexample)
    if entailment.undefined_subexpression is not None:
        return Message("steps.undefined", place=point_text)
    if not is_equation(step.tree):
        return Message("steps.fails", place=point_text)
    code = "steps.differs" if step.kind == "link" else "steps.sides_differ"
    return Message(code, place=point_text, left=counterexample.reference, right=counterexample.answer)


def _diagnose_step(step_result: StepResult) -> tuple[Message, ...]:
    """Return the likely cause of the failure of `step_result`, and how to write the step if it is not a claim."""
    step, obligation, entailment = step_result.step, step_result.obligation, step_result.entailment
    if step_result.message is not None or obligation is None or entailment is None or not isinstance(step, Step):
        return ()
    if obligation.context.signature is not None or has_extremum(obligation.claim, *obligation.premises):
        return tuple(filter(None, [step.hint]))
    previous_claim = None if step.kind == "link" else step_result.previous_claim
    cause = run_with_cpu_limit(lambda: find_cause(obligation, entailment, previous_claim), STEP_CPU_SECONDS)
    return tuple(filter(None, (cause, step.hint)))


def _merge_marks_by_line(
    marks: Sequence[LineMark], derivation: Derivation, previews: Sequence[LinePreview]
) -> tuple[LineMark, ...]:
    """Return one mark per line of `previews`, merging `marks` by `STATUS_PRECEDENCE`. Unchecked steps count as
    undecided.
    """
    pending_marks = [
        LineMark(step.line, "undecided", (Message("steps.unchecked"),)) for step in derivation.steps[len(marks) :]
    ]
    note_marks = map(_make_note_mark, derivation.notes)
    ordered_marks = sorted([*marks, *pending_marks, *note_marks], key=lambda mark: STATUS_PRECEDENCE.index(mark.status))
    mark_by_line = {mark.line: mark for mark in reversed(ordered_marks)}
    return tuple(
        replace(mark_by_line[preview.line], roles=tuple(dict.fromkeys(role for _, role in preview.parts)))
        for preview in previews
    )


def _build_interim_verdict(step_results: Sequence[StepResult], marks: Sequence[LineMark]) -> Verdict:
    """Return the verdict to report if checking stops after `step_results`: the first failure in `marks`, or else
    undecided.
    """
    for step_result, mark in zip(step_results, marks, strict=True):
        if mark.status == "wrong" or mark.status == "unreadable":
            return Verdict(
                mark.status,
                (Message("steps.on_line", line=mark.line, note=mark.notes[0]), *mark.notes[1:]),
                line=mark.line,
                counterexample=step_result.entailment.counterexample if step_result.entailment else None,
                span=step_result.step.error.span if isinstance(step_result.step, UnreadableLine) else None,
            )
    return Verdict("undecided", (Message("steps.out_of_time"),))


def _build_final_verdict(
    derivation: Derivation,
    step_results: Sequence[StepResult],
    context: DerivationContext,
    premises: tuple[Node, ...],
    *,
    in_question: bool,
) -> Verdict:
    """Return the verdict for `derivation`, including its goal, when none of `step_results` is a failure."""
    if claim_mark := next((_make_note_mark(item) for item in derivation.notes if item.role == "claim"), None):
        return Verdict("undecided", (Message("steps.on_line", line=claim_mark.line, note=claim_mark.notes[0]),))
    outcomes = [step_result.outcome for step_result in step_results]
    if (goal := derivation.goal) is not None:
        outcomes.append(check_any_goal(goal, step_results, premises, context).status)
        if outcomes[-1] == "wrong" and step_results[-1].sense == ROUNDED:
            return Verdict("undecided", (Message("steps.rounded_goal"),))
        if outcomes[-1] == "wrong" and "undecided" not in outcomes:
            return Verdict("wrong", (Message("steps.stops_short", goal=to_text(goal)),))
        if (
            outcomes[-1] != "wrong"
            and "undecided" not in outcomes
            and is_goal_assumed(goal, step_results, in_question=in_question)
        ):
            return Verdict("wrong", (Message("steps.goal_alone"),))
    if undecided_result := next(
        (step_result for step_result in step_results if step_result.outcome == "undecided"), None
    ):
        note = undecided_result.message or Message("steps.step_undecided")
        return Verdict("undecided", (Message("steps.on_line", line=undecided_result.step.line, note=note),))
    if "undecided" in outcomes:
        return Verdict("undecided", (Message("steps.goal_undecided"),))
    if not any(_is_checked(step_result) for step_result in step_results):
        return Verdict("undecided", (Message("steps.nothing_to_check"),))
    proved = "sampled" not in outcomes
    notes = [Message("steps.all_proved" if proved else "steps.all_hold")]
    notes += [
        Message("steps.on_line", line=result.step.line, note=result.sense) for result in step_results if result.sense
    ]
    conditions = tuple(dict.fromkeys(to_text(item) for result in step_results for item in result.conditions))
    conditions += tuple(map(to_text, context.variation.constant_conditions))
    if conditions:
        notes.append(Message("steps.provided", conditions=conditions))
    if lines := tuple(
        dict.fromkeys(
            step_result.step.line
            for step_result in step_results
            if step_result.outcome == "premise" and step_result.message and not step_result.conditions
        )
    ):
        notes.append(Message("steps.rests_on" if len(lines) == 1 else "steps.rests_on_several", lines=lines))
    prover = combine_provers(result.entailment.prover for result in step_results if result.entailment)
    return Verdict("correct", tuple(notes), proved=proved, prover=prover if proved else None, conditions=conditions)


def _is_checked(step_result: StepResult) -> bool:
    """Return whether `step_result` confirms something that the author asserted, rather than assumed."""
    step = step_result.step
    return isinstance(step, Step) and step.cue != "assumption" and step_result.outcome in ("proved", "sampled")
