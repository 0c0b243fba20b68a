"""The CPU budget of each step of a derivation. A step that exceeds it is undecided, and the next is still checked."""

from copy import copy
from functools import partial

from quizlab.checking.algebra.cpu_limit import run_with_cpu_limit
from quizlab.checking.derivations.rereading import recheck_refuted_step
from quizlab.checking.derivations.step_checker import StepChecker
from quizlab.checking.derivations.step_result import StepResult
from quizlab.messages import Message
from quizlab.notation.derivations.steps import Step, UnreadableLine

# Below the timeout of the worker, which is renewed after each step.
STEP_CPU_SECONDS = 1.7
STEP_TIMEOUT = Message("steps.step_timeout")


def check_step_within_budget[Checker: StepChecker](
    checker: Checker, step: Step | UnreadableLine
) -> tuple[Checker, StepResult]:
    """Return the state of `checker` after `step`, and the result of `step`."""
    if outcome := run_with_cpu_limit(partial(_check_all_readings, checker, step), STEP_CPU_SECONDS):
        return outcome
    checker.skip_step(step)
    return checker, StepResult(step, "undecided", STEP_TIMEOUT)


def _check_all_readings[Checker: StepChecker](
    checker: Checker, step: Step | UnreadableLine
) -> tuple[Checker, StepResult]:
    advanced = copy(checker)
    result = advanced.check_step(step)
    is_refuted = result.outcome == "wrong"
    return (recheck_refuted_step(checker, step) if is_refuted and isinstance(step, Step) else None) or (
        advanced,
        result,
    )
