"""Load-time validation for errors that make a question unusable. `quizlab.bank.lint` has the semantic checks."""

import re
from collections.abc import Iterator
from itertools import filterfalse

from quizlab.answers.descriptions import MAX_EXPANSION_COUNT, is_valid_pattern
from quizlab.bank.diagnostics import FieldError, Location
from quizlab.bank.kinds.registry import get_part_kind
from quizlab.bank.model import Part, Question
from quizlab.bank.probes.validation import iter_probe_errors
from quizlab.messages import Message

# Matches the control characters that \beta, \frac, \rho and \theta produce in a double-quoted TOML string.
_UNESCAPED_LATEX = re.compile(r"[\b\f]|\r(?!\n)|\$[^$\n]*\t[a-z]|\t(?:heta|au\b|ext\b|imes|op\b|ilde|anh|frac)|\nabla")


def iter_structural_errors(question: Question) -> Iterator[FieldError]:
    if not question.title.languages:
        yield ("title",), Message("bank.missing", field="title")
    seen_ids = set()
    for index, part in enumerate(question.parts):
        if part.id in seen_ids:
            yield ("parts", index, "id"), Message("bank.duplicate_part", id=part.id)
        seen_ids.add(part.id)
        for name, cause in _iter_part_errors(part):
            yield ("parts", index, name), cause
        for location, cause in iter_probe_errors(part):
            yield ("parts", index, *location), cause


def find_unescaped_backslashes(value: object, location: Location = ()) -> Iterator[Location]:
    """Yield the location of each string in `value` in which TOML decoded a LaTeX command as an escape sequence."""
    if isinstance(value, str) and _UNESCAPED_LATEX.search(value):
        yield location
    elif isinstance(value, dict | list):
        for component, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_unescaped_backslashes(item, (*location, component))


def _iter_part_errors(part: Part) -> Iterator[tuple[str, Message]]:
    kind = get_part_kind(part)
    for name in kind.required_fields:
        if not getattr(part, name):
            yield name, Message("bank.missing", field=name)
    if not part.prompt.languages:
        yield "prompt", Message("bank.missing", field="prompt")
    for pattern in filterfalse(is_valid_pattern, part.described_as):
        yield "described_as", Message("bank.bad_description", pattern=pattern, limit=MAX_EXPANSION_COUNT)
    yield from kind.validate(part)
