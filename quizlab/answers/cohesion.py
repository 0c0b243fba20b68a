"""Finds the words that tie a remark to the value beside it."""

import re
import tomllib
from functools import cache
from pathlib import Path

TIE_KINDS = (
    "reference",
    "alternative",
    "continuation",
    "concession",
    "obligation",
    "hedge",
    "restriction",
    "answer",
    "operation",
)


@cache
def _load_word_lists() -> dict[str, str]:
    tables = tomllib.loads(Path(__file__).with_name("cohesion_words.toml").read_text(encoding="utf-8"))
    return {**tables["ties"], **tables["forms"]}


@cache
def compile_words(list_name: str, suffix: str = "") -> re.Pattern[str]:
    """Return a pattern for any entry of the list `list_name`. An English entry is followed by `suffix`."""
    entries = [entry.replace("_", " ") for entry in _load_word_lists()[list_name].split()]
    english = "|".join(entry for entry in entries if entry.isascii()) or "(?!)"
    alternatives = (
        rf"(?<![A-Za-z-])(?:{english}){suffix}(?![A-Za-z]|-[a-z])",
        *(e for e in entries if not e.isascii()),
    )
    return re.compile("|".join(alternatives), re.IGNORECASE)


def find_tie(text: str, kinds: tuple[str, ...] = TIE_KINDS) -> str | None:
    """Return the first word of `text` that is in one of the lists `kinds`, or `None`."""
    return next((match[0] for kind in kinds if (match := compile_words(kind).search(text))), None)
