"""Grading of an option that is off in accepted code, and that selects another optimizer of the catalogue."""

from collections.abc import Mapping

from quizlab.checking.rules.declared_roles import apply_declared_roles
from quizlab.checking.rules.equivalence import compile_convention, iter_likely_matches
from quizlab.checking.rules.program import compile_rule
from quizlab.messages import Message
from quizlab.rules.catalogue import Convention, find_convention, get_method
from quizlab.rules.parsed_rule import ParsedRule

# For a method, the flag that turns it into the method of the same name.
_FLAG_BY_METHOD = frozendict(momentum="nesterov", adam="amsgrad")


def find_option_defect(
    parsed_rule: ParsedRule, reference: Convention | None, changed_defaults: frozenset[str], roles: Mapping[str, str]
) -> Message | None:
    """Return a message if `parsed_rule` has a flag such as `nesterov` with which it matches no convention of the
    optimizer of that name. Without the flag, and with `changed_defaults`, it matches the method of `reference`.
    """
    if not reference or not (flag := _FLAG_BY_METHOD.get(reference.method)):
        return None
    name = next((name for name in parsed_rule.disabled_flags if flag in name.casefold()), None)
    if not name or len(parsed_rule.definitions) > 1 or not (convention := find_convention(flag)):
        return None
    settings = (item for item in parsed_rule.iter_settings() if item.changed_defaults == changed_defaults | {name})
    if not (setting := next(settings, None)):
        return None
    answers = [compile_rule(apply_declared_roles(setting.rule, roles))]
    variant = get_method(convention)
    # A flag that the code ignores has no branch to grade.
    conventions = (*variant.conventions, *get_method(reference).conventions)
    if any(any(iter_likely_matches(answers, compile_convention(item))) for item in conventions):
        return None
    return Message("python.option_mismatch", name=name, title=variant.title)
