"""Replaces the relations that are written in words, such as "x is at most 3", with their operators."""

import re

from quizlab.expression.tree import Span
from quizlab.notation.derivations.markup import RELATION
from quizlab.notation.prose.cues import (
    is_connective,
    match_sign_words,
    parse_relation_words,
)


def rewrite_relation_words(row: str, spans: list[Span]) -> tuple[str, list[Span]]:
    """Return `row` and its formula `spans` with each relation in words, as in "x is 2a", replaced by its operator."""
    merged: list[Span] = []
    for start, end in spans:
        if merged and end <= merged[-1][1]:
            # The span was a word of the relation: "negative" is also the name of a function.
            continue
        if merged and (operator := _find_operator(row, merged, start)):
            gap_start = merged[-1][1]
            is_article = row[start:end] in ("a", "A") and re.match(r" +[a-z]", row[end:])
            if not is_article and not RELATION.search(row[start:end]):
                row = row[:gap_start] + operator.ljust(start - gap_start) + row[start:]
                merged[-1] = merged[-1][0], end
                continue
        merged.append((start, end))
        if _is_subject(row, merged) and (sign := match_sign_words(row[end:])):
            comparison, length = sign
            row = row[:end] + comparison.ljust(length) + row[end + length :]
            merged[-1] = start, end + length
    return row, merged


def _find_operator(row: str, spans: list[Span], end: int) -> str | None:
    """Return the operator that `row` spells between the last of `spans` and the offset `end`."""
    formula, words = row[slice(*spans[-1])], row[spans[-1][1] : end]
    if words.strip() == "as" and len(formula) > 2 and not RELATION.search(formula):
        return "=" if re.search(r"\b(?:(?:re)?write|express) $", row[: spans[-1][0]], re.IGNORECASE) else None
    return parse_relation_words(words) if _is_subject(row, spans) else None


def _is_subject(row: str, spans: list[Span]) -> bool:
    """Return whether the last of `spans` is the whole subject of a sentence, unlike x in "the square of x is"."""
    start, end = spans[-1]
    preceding_text = row[spans[-2][1] if len(spans) > 1 else 0 : start]
    is_point = re.search(r"\w +at +$", row[:start]) and not row[start:end].isalpha()
    return not RELATION.search(row[start:end]) and is_connective(preceding_text) and not is_point
