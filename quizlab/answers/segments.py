"""Splits an answer at its punctuation, into a body that may state the value and the segments around it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from quizlab.answers.clauses import SEPARATOR
from quizlab.answers.fragment import Fragment
from quizlab.answers.vocabulary import CHINESE

MAX_ASIDE_COUNT = 4
_BOUNDARY = re.compile(rf"{SEPARATOR}|(?<!\d):(?!=)|:(?![=\d])|(?<= )[-—–](?= +[a-z]{{2,}} [a-z]{{2}})|—+|(?=而不是)")
# A bracket that holds words, unlike the argument of a function or a factor.
_WORDS = re.compile(
    rf"[{CHINESE}]|[A-Za-z]{{2,}} +[A-Za-z\d]|[A-Za-z\d] +[A-Za-z]{{2}}|^[A-Za-z-]{{5,}}$|^[A-Z]{{3,}}$"
)
_RESTATEMENT = re.compile(r"^(?:即|也就是|i\.e\.,?|which is|that is) *")


@dataclass(frozen=True)
class Split:
    openings: tuple[Fragment, ...]
    body: Fragment
    closings: tuple[Fragment, ...]
    # Whether a colon ends the last opening.
    has_colon: bool


def iter_splits(fragment: Fragment) -> Iterator[Split]:
    """Yield each way to take segments off the two ends of `fragment`, those with fewer segments first."""
    bounds = find_segment_bounds(fragment)
    segments = tuple(fragment[start:end].strip() for start, end in bounds)
    for aside_count in range(1, min(len(bounds), MAX_ASIDE_COUNT + 1)):
        for first in range(aside_count + 1):
            last = len(bounds) - 1 - (aside_count - first)
            # A body that ends in a bracket includes the closing parenthesis.
            end = bounds[last][1] + fragment.text.startswith(")", bounds[last][1])
            if not fragment.depths[bounds[first][0]]:
                body, has_colon = (
                    fragment[bounds[first][0] : end].strip(),
                    fragment.text.endswith(":", 0, bounds[first][0]),
                )
                yield Split(segments[:first], body.substitute(_RESTATEMENT, ""), segments[last + 1 :], has_colon)


def remove_segments(fragment: Fragment, is_removed: Callable[[str], bool]) -> tuple[Fragment, tuple[Fragment, ...]]:
    """Return `fragment` without the segments that satisfy `is_removed`, and those segments."""
    bounds = find_segment_bounds(fragment)
    removed: list[Fragment] = []
    for start, end in reversed(bounds if len(bounds) > 1 else ()):
        if is_removed((segment := fragment[start:end].strip()).text):
            removed.append(segment)
            is_bracketed = fragment.text.endswith("(", 0, start)
            # The next segment states what an opening step leads to.
            rest = fragment[end + is_bracketed :]
            rest = rest if is_bracketed else rest.substitute(r"^:", ", so" if start else "")
            fragment = fragment[: start - is_bracketed] + rest
    return fragment.substitute(r"^(?:[\s,;。]|\. )+|[\s,;。:—–-]+$", "").substitute(_RESTATEMENT, ""), tuple(removed)


def find_segment_bounds(fragment: Fragment) -> list[tuple[int, int]]:
    """Return the start and end of each text between punctuation. A closing bracket of words is a segment too."""
    indices = [
        0,
        *(index for match in fragment.iter_top_level(_BOUNDARY) for index in match.span()),
        len(fragment.text),
    ]
    bounds: list[tuple[int, int]] = []
    for start, stop in zip(indices[::2], indices[1::2], strict=True):
        text = fragment.text[start:stop].rstrip()
        end = start + len(text)
        opener = max((index for index in range(start, end - 1) if not fragment.depths[index]), default=start)
        before, content = fragment.text[start:opener], fragment.text[opener + 1 : end - 1]
        is_separated = before.endswith(" ") or re.search(f"[{CHINESE}]", content)
        is_operand = re.search(r"(?:[-+*/^×=@]|\b(?:of|over|times|by|plus|minus)|[乘除]以) *$", before)
        is_bracket = text.endswith(")") and fragment.text[opener] == "(" and before.strip()
        if is_bracket and is_separated and not is_operand and _WORDS.search(content):
            bounds += [(start, opener), (opener + 1, end - 1)]
        elif text.strip():
            bounds.append((start, end))
    return bounds
