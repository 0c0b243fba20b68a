"""Replaces the layout markup of a derivation with spaces. Character offsets are preserved, and row breaks become
newlines.
"""

import re
from collections.abc import Callable

from quizlab.expression.tree import Span
from quizlab.notation.derivations.word_names import has_named_sides

RELATION = re.compile(
    r"[=<>≤≥≠⩽⩾≦≧≡≈≃∝∈≔≜《》]|\\(?:leq?|geq?|leqslant|geqslant|lt|gt|neq?|in|equiv|approx|simeq|propto|coloneqq|triangleq)(?![A-Za-z])"
    r"|(?:[~∼]|\\sim)(?= *(?:\\[a-z]+ *\{?)?[A-Z][a-z]*\}?(?:\\left)?\([^{}]*(?:\{[^{}]*\}[^{}]*)*$)"
)
_FULLWIDTH_TO_ASCII = str.maketrans("（）【】＝＜＞，；：＃＋－\r\t\u00a0\u3000\ufeff\u200b", "()[]=<>,;:#+-      ")
# After a formula, `%` and `//` are operators unless words follow: `n % k` is a remainder.
_COMMENT = re.compile(
    r"#.*|^ *(?:%|//).*|(?:(?<![\\\d])%|  //)(?= *(?:[A-Za-z]{3}|[a-z]{2} +\w|[\u4e00-\u9fff]|$)).*", re.MULTILINE
)
_RULE_OR_FENCE = re.compile(r"^ *(?:```|~~~).*|^ *(?:-{3,}|={3,}|\*{3,}) *$", re.MULTILINE)
# A tag or an interjection that contains a relation is part of the derivation.
_ANNOTATION = re.compile(r"(\\(?:tag\*?|intertext)\{)((?:[^{}]|\{[^{}]*\})*)\}")
_LAYOUT_ENVIRONMENTS = (
    r"(?:align(?:ed|at|edat)?|equation|gather(?:ed)?|split|eqnarray|multline|flalign|displaymath|proof)\*?"
)
_LAYOUT = re.compile(
    rf"\\begin\{{{_LAYOUT_ENVIRONMENTS}\}}(?:\{{\d+\}}|\[[tbc]\])?|\\end\{{{_LAYOUT_ENVIRONMENTS}\}}"
    r"|\\(?:tag\*?|label|intertext)\{(?:[^{}]|\{[^{}]*\})*\}"
    r"|\\(?:nonumber|notag|qed(?:here)?|(?:black)?square|Box|checkmark|displaystyle|item)(?![A-Za-z])"
    r"|(?<!\\)\\[\[\]()]|[$`∎□■✓✔]|(?<=[=&])\{\}|\{\}(?=[=&+-])"
)
# `d2y/dx2` and `d2y_dx2` are d²y/dx².
_PLAIN_ORDER = re.compile(r"(?<![A-Za-z_])[d∂]([23])[A-Za-z](?: ?/ ?|_)[d∂][A-Za-zθ](?:\1(?!\d)|(?=\^\1|[²³]))")
_SUPERSCRIPT_ORDERS = str.maketrans("23_", "²³/")
# The hypothesis of `Case 1 (a = b): …`.
_BRACKETED_CASE = re.compile(
    r"^( *(?:[Cc]ase|情形|情况) *\w{0,3} *)\(([^()\n]*[=<>≤≥≠][^()\n]*)\)(?= *:)", re.MULTILINE
)
_CLOSING_SIDE = re.compile(r"= *(?:RHS|右边|右式)(?= *[.。]? *$)")
# Markdown emphasis around a heading, such as `**Claim.**`.
_EMPHASIS = re.compile(r"^( *)(\*{1,2})([A-Za-z]{3}[A-Za-z\d ]*[.:]?|[\u4e00-\u9fff]+[。:]?)\2(?=[ :]|$)", re.MULTILINE)
_ANNOTATED_RELATION = re.compile(r"\\(?:overset|stackrel|underset)\{((?:[^{}]|\{[^{}]*\})*)\}\{(=|<|>|\\[lg]eq?)\}")
_ENVIRONMENT = re.compile(r"\\begin\{([a-zA-Z]+\*?)\}.*?\\end\{\1\}", re.DOTALL)
_ROW_BREAK = re.compile(r"\\\\\*?(?:\[-?[\d.]+ *(?:pt|em|ex|mm|cm)\])?|\\newline(?![A-Za-z])")
_SPACING = re.compile(r"(?<!\\)\\[,;:! ]")
_TEXT = re.compile(r"(?<![_^])(?<![_^]\{)\\(?:text(?:rm|it|bf|normal)?|mbox)\{([^{}]*)\}")
_NUMBER = r"\d{1,3}"
# In `(2) * x` the parenthesized number is a factor, not a row number.
_NO_OPERATOR = r"(?! *(?:[+*/^·×]|[-−] |\\cdot|\\times))"
_NUMBERING = re.compile(
    rf"^ *(?:>(?= +[=\d(*-].*=) +)?(?:[*•·▪◦‣] +|\*\*)?"
    rf"(?:(?:[Ss]tep|[Ll]ine|步骤) *{_NUMBER} *[.:)、]?|第[\d一二三四五六七八九十]+步[:,、]?|[①-⑳⑴-⒛]"
    rf"|Eq(?:uation|n)?\.? *\(?{_NUMBER}\)? *:(?!=)"
    rf"|{_NUMBER}(?:[.．](?!\d)(?= |[^*/^+)-])|:(?!=)|\)|、(?![a-z]{{2}}))"
    rf"|(?:\({_NUMBER}\)|\[{_NUMBER}\])(?= |=){_NO_OPERATOR}|\(?(?:[a-h]|i[ivx]*|vi*)\) +(?![ =<>≤≥]){_NO_OPERATOR})?"
    r"(?:\*\*(?= ))?",
    re.MULTILINE,
)
_PARENTHESIZED_ROW_NUMBERS = (
    re.compile(rf"^ *\(({_NUMBER})\){_NO_OPERATOR}", re.MULTILINE),
    re.compile(rf"^ *\(?([a-h]|[ivx]{{1,4}})\)(?= ){_NO_OPERATOR}", re.MULTILINE),
)
_LETTER_SEQUENCES = (list("abcdefgh"), ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"])
_BLOCKQUOTE = re.compile(r"^ *> +(?=([^\W\d_]+))", re.MULTILINE)
_TABLE = re.compile(r"^([ $]*\\begin\{array\}\{[rcl ]*\})([^=]*=.*?)(\\end\{array\})", re.MULTILINE | re.DOTALL)
_DASH_BULLET = re.compile(r"^ *[-–] +", re.MULTILINE)
_UNAMBIGUOUS_DASH_BULLET = re.compile(r"^ *[-–] +(?=[=$`≤≥<>⇒]|[-−])", re.MULTILINE)
_LABEL = re.compile(
    r"(?<=[^\s=<>+*/^−-])(?:( +)|( *(?:\.{3,}|[…⋯]+) *))(?:\((\d{1,3}|\*+|[†★])\)|[①-⑳]) *$", re.MULTILINE
)


def replace_with_spaces(text: str) -> str:
    """Return `text` with every character except newlines replaced by a space."""
    return re.sub(r"[^\n]", " ", text)


def mask_span(text: str, span: Span) -> str:
    return text[: span[0]] + replace_with_spaces(text[slice(*span)]) + text[span[1] :]


def find_comment_spans(text: str) -> list[Span]:
    return [match.span() for match in _COMMENT.finditer(_normalize_characters(text))]


def _normalize_characters(text: str) -> str:
    return re.sub(r"\r(?!\n)", "\n", text).translate(_FULLWIDTH_TO_ASCII)


def strip_markup(text: str, is_prose: Callable[[str], bool]) -> str:
    """Return `text` with comments, numbering and LaTeX layout replaced by spaces, preserving offsets."""
    rows = _mask_matches(_RULE_OR_FENCE, _mask_matches(_COMMENT, _normalize_characters(text)))
    rows = _PLAIN_ORDER.sub(lambda match: match[0].translate(_SUPERSCRIPT_ORDERS), rows)
    rows = _BRACKETED_CASE.sub(r"\1:\2 ", rows)
    rows = _ANNOTATION.sub(
        lambda match: ";".ljust(len(match[1])) + match[2] + ";" if RELATION.search(match[2]) else match[0], rows
    )
    rows = _mask_matches(_DASH_BULLET if _is_bullet_list(rows) else _UNAMBIGUOUS_DASH_BULLET, rows)
    rows = _BLOCKQUOTE.sub(lambda match: replace_with_spaces(match[0]) if is_prose(match[1]) else match[0], rows)
    rows = _TABLE.sub(lambda match: replace_with_spaces(match[1]) + match[2] + replace_with_spaces(match[3]), rows)
    rows = _EMPHASIS.sub(lambda match: (match[1] + " " * len(match[2]) + match[3]).ljust(len(match[0])), rows)
    rows = _mask_matches(_LAYOUT, _mask_matches(_NUMBERING, _strip_row_numbers(rows)))
    rows = rows if has_named_sides(rows) else _mask_matches(_CLOSING_SIDE, rows)
    # An annotation that states a relation is kept, so that the parser refuses it.
    rows = _ANNOTATED_RELATION.sub(
        lambda match: match[0] if RELATION.search(match[1]) else match[2].ljust(len(match[0])), rows
    )
    segments, position = [], 0
    for environment in _ENVIRONMENT.finditer(rows):
        preceding_text = _strip_row_markup(rows[position : environment.start()], is_prose)
        segments += [preceding_text, _flatten_environment(environment, preceding_text)]
        position = environment.end()
    return _strip_equation_labels("".join([*segments, _strip_row_markup(rows[position:], is_prose)]))


def _mask_matches(pattern: re.Pattern[str], text: str) -> str:
    """Return `text` with each match of `pattern` replaced by spaces."""
    return pattern.sub(lambda match: replace_with_spaces(match[0]), text)


def _strip_row_numbers(text: str) -> str:
    """Mask the leading `(1)`, `(2)`, …, `(a)`, `(b)`, … or `(i)`, `(ii)`, … in `text` if they are consecutive.
    Otherwise `(2)(1 − α)v` is a product.
    """
    for pattern in _PARENTHESIZED_ROW_NUMBERS:
        text = _mask_matches(pattern, text) if _is_consecutive_numbering(pattern.findall(text)) else text
    return text


def _is_consecutive_numbering(numbers: list[str]) -> bool:
    sequences = ([str(n + 1) for n in range(len(numbers))], *_LETTER_SEQUENCES)
    return len(numbers) > 1 and any(numbers == sequence[: len(numbers)] for sequence in sequences)


def _is_bullet_list(text: str) -> bool:
    """Return whether `text` has several rows with a relation or a leading dash, and all of them start with a dash.

    In a single row such as `- x > 2`, the dash is a minus sign.
    """
    rows = [row for row in text.split("\n") if RELATION.search(row) or _DASH_BULLET.match(row)]
    return len(rows) > 1 and all(_DASH_BULLET.match(row) for row in rows)


def _strip_row_markup(text: str, is_prose: Callable[[str], bool]) -> str:
    def unwrap_text_command(match: re.Match[str]) -> str:
        return f"{match[1]} ".rjust(len(match[0])) if is_prose(match[1]) else match[0]

    text = _ROW_BREAK.sub(lambda match: "\n".ljust(len(match[0])), text)
    return _TEXT.sub(unwrap_text_command, _mask_matches(_SPACING, text).replace("&", " "))


def _flatten_environment(environment: re.Match[str], preceding_text: str) -> str:
    """Return the text of `environment` as one row.

    Cases and matrices are kept for the formula parser, but `cases` at the start of a row becomes a comma-separated
    system of equations.
    """
    text = environment[0].replace("\n", " ")
    starts_row = re.search(r"(?:^|\n|[⇒⟹⇔:]|\\implies|\\Rightarrow|\\iff|=>|[\u4e00-\u9fff]) *$", preceding_text[-200:])
    if environment[1] != "cases" or not starts_row:
        return text
    text = _ROW_BREAK.sub(lambda match: ",".ljust(len(match[0])), text)
    return _mask_matches(re.compile(r"\\(?:begin|end)\{cases\}|&"), text)


def _strip_equation_labels(text: str) -> str:
    """Mask the equation labels at the row ends of `text`.

    A number such as `(2)` after a single space is a label only if all labels are consecutive from 1.
    """
    labels = list(_LABEL.finditer(re.sub(r"\\q?quad", lambda match: replace_with_spaces(match[0]), text)))
    is_consecutive = _is_consecutive_numbering([label[3] for label in labels])
    for label in labels:
        if is_consecutive or label[1] != " " or not (label[3] or "").isdigit():
            text = mask_span(text, label.span())
    return text
