"""Reads the lines that declare square matrices in words, such as "let A and B be n×n matrices"."""

import re
from collections.abc import Iterator

from quizlab.expression.tree import Span

_NAMES = r"\$?(?P<names>[A-Z](?:\$? *(?:[,，、与和]|,? and) *\$?[A-Z])*)\$?"
_SIZE = r"\$?(?P<size>[a-z]|[2-9]) *(?:[x×]|\\times) *(?P=size)\$?"
_DECLARATIONS = tuple(
    re.compile(rf"^ *{pattern} *[.:。：,，]? *$", re.MULTILINE)
    for pattern in (
        rf"(?:(?:[Ll]et|[Aa]ssume|[Ss]uppose)(?: that)? +)?{_NAMES}"
        rf" (?:be|is|are)(?: an?)? (?:square|{_SIZE}) matri(?:x|ces)",
        rf"For (?:square|{_SIZE}) matri(?:x|ces) {_NAMES}",
        rf"(?:假?设|已知)? *{_NAMES} *[均都]?[为是] *(?:(?:\$?(?P<size>[a-z]|[2-9])\$? *|同)阶[方矩]阵|方阵)",
    )
)


def iter_matrix_declarations(text: str) -> Iterator[tuple[Span, dict[str, str]]]:
    """Yield the span of each line of `text` that declares square matrices, with their shapes."""
    for pattern in _DECLARATIONS:
        for match in pattern.finditer(text):
            size = match["size"] or "n"
            yield match.span(), dict.fromkeys(re.findall("[A-Z]", match["names"]), f"{size} x {size}")
